"""tests/run itself, on a copy that has a made-up list."""

import re
import shutil
import sys

from harness import TESTS

LIST = """
passes    made_up.exits  mpi=none status=0
fails     made_up.exits  mpi=none status=3
unbuilt   unit.program   mpi=none path=missing
no-mpi    made_up.exits  needs=99 status=0
"""
SCENARIO = """
def exits(case, status):
    case.run(["sh", "-c", f"exit {status}"])
"""


def verdicts(case):
    tests = case.dir / "tests"
    shutil.copytree(TESTS / "harness", tests / "harness")
    (tests / "scenarios").mkdir()
    for name in "run", "conftest.py", "test_lists.py", "pytest.ini", "scenarios/unit.py":
        shutil.copy(TESTS / name, tests / name)
    (tests / "scenarios/made_up.py").write_text(SCENARIO)
    (tests / "made-up.list").write_text(LIST)
    (tests / "expected-skips").write_text("no-* 'no MPI installation'\nunbuilt 'another reason'\n")
    for name in "config.status", "Makefile":
        (case.dir / name).touch()

    def run(*arguments, status):
        job = case.run([sys.executable, tests / "run", *arguments], status=status)
        return {name: verdict for verdict, name
                in re.findall(r"^(PASS|FAIL|SKIP) (\S+)", job.stdout, re.MULTILINE)}

    assert run("-j2", status=1) == \
        {"passes": "PASS", "fails": "FAIL", "unbuilt": "SKIP", "no-mpi": "SKIP"}
    assert [path.name for path in (tests / "work").iterdir()] == ["fails"]
    case.run(["sh", re.search(r"repeat it with: sh '?(.*command)", case.jobs[-1].stdout)[1]], 3)
    assert run("-j1", "--strict-skips", "un*", "no-mpi", status=1) == \
        {"unbuilt": "FAIL", "no-mpi": "SKIP"}
