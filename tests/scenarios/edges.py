"""Ranks that fail as MPI starts, without their exit handlers, or with a broken heap."""

import os
import re
import shutil
import signal

from .endings import place


def assert_named(case, story, command=None):
    recorded = case.record(command=command, status=None)
    assert recorded.status not in (0, 124, 125) and "INCOMPLETE" not in recorded.stderr
    info = case.info()
    assert info["first_failed"] == 1 and re.search(story, info["summary"]), info["summary"]
    case.mpirr("check", "record")
    replayed = case.replay(status=recorded.status).expect(rf"rank 1 .*{story}")
    return recorded, replayed


def named(case, story):
    """The rank prints a reading of the clock as it fails."""
    recorded, replayed = assert_named(case, story)
    replayed.expect(*(rf"{line}\b" for line in re.findall(r"failing at \d+", recorded.stderr)))


def placed(case):
    assert_named(case, "status 3.*" + place("fail", "the abrupt exit", "edges.c"))


def heap(case):
    """The rank must die of its own signal, and so bring the launcher down."""
    _, replayed = assert_named(case, "SIG(ABRT|SEGV)")
    assert re.search("BAD TERMINATION|exited on signal", replayed.stdout + replayed.stderr)


def sanitizer(case):
    case.env["ASAN_OPTIONS"] = "detect_leaks=0:replace_intrin=0:exitcode=7"
    command = case.command(program=case.compile("edges.c", "-fsanitize=address"))
    for job in assert_named(case, "exited with status 7", command):
        job.expect("AddressSanitizer")


def lost_peer(case):
    case.record(status=None)
    info = case.info()
    assert (info["outcome"], info["first_failed"]) == ("killed", 0), info["summary"]


def slow_death(case):
    recording = case.start_record()
    recording.wait_until(lambda: recording.said.get(1), "rank 1 to be ready")
    os.kill(recording.rank_pid(1), signal.SIGKILL)
    recording.wait(None)
    info = case.info()
    assert (info["outcome"], info["first_failed"]) == ("killed", 1), info["summary"]


def die_once(case, seed):
    command = case.command(seed, 1, "fail")
    recorded = case.record(command=command, status=None)
    doomed, = (rank for rank, lines in recorded.said.items() if "dying" in "".join(lines))
    assert recorded.status not in (0, 124, 125) and "INCOMPLETE" not in recorded.stderr
    assert case.info()["first_failed"] == doomed
    replayed = case.replay(status=recorded.status, patience=1)
    for rank, lines in recorded.said.items():
        assert replayed.said[rank][:len(lines)] == lines, f"rank {rank} differs"


def deaths(case):
    """Random programs that die at seeded calls. A seed that fails keeps its record."""
    first, _, count = os.environ.get("MPIRR_TEST_DEATHS", "4").rpartition("+")
    failures = []
    for seed in range(int(first or 0), int(first or 0) + int(count)):
        try:
            die_once(case, seed)
        except AssertionError as error:
            failures.append(f"seed {seed}: {error}\n{case.jobs[-1].stderr}")
            if (case.dir / "record").exists():
                (case.dir / "record").rename(case.dir / f"record-{seed}")
        else:
            shutil.rmtree(case.dir / "record")
        while case.jobs:
            shutil.rmtree(case.jobs.pop().folder)
    assert not failures, f"{len(failures)} of {count} seeds failed\n" + "\n".join(failures)


def alone(case):
    """The program is found through PATH. Mended, it makes a call that the extract lacks."""
    (case.dir / "bin").mkdir()
    program = shutil.copy(case.compile(), case.dir / "bin/by-name")
    path = {"PATH": f"{case.dir}/bin:{case.env.get('PATH', os.environ['PATH'])}"}
    case.record(command=case.command(program="by-name"), env=path, status=3)
    case.mpirr("extract", "record", "-r", "1", "-o", "alone", env=path)
    extract, = (item for item in (case.dir / "alone", *case.dir.glob("alone/*.solo"))
                if item.is_file())
    for command in None, [program]:
        case.replay(dir=extract, command=command, status=3).expect("my name is by-name")
    case.replay(dir=extract, command=[program, "mended"], status=125).expect(
        "left the extract", "MPI_Finalize")
