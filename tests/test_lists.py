"""The one test function that pytest sees. It runs once for each line of the lists and each MPI."""

import fnmatch
import importlib
import shlex
import shutil
import traceback

import pytest

from harness import TESTS, Skip, processes
from harness.case import Case

LINGER = 20  # seconds for which a finished job's processes may still be on their way out
EXPECTED_SKIPS = TESTS / "expected-skips"


def explain(case, error):
    frames = [frame for frame in traceback.extract_tb(error.__traceback__)
              if frame.filename != __file__
              and not (isinstance(error, AssertionError) and "/harness/" in frame.filename)]
    lines = [*traceback.format_list(frames), *traceback.format_exception_only(error)]
    if case.jobs:
        last = case.jobs[-1]
        for stream in ("stdout", "stderr"):
            if tail := getattr(last, stream).splitlines()[-25:]:
                lines += [f"last command's {stream}:\n", *(f"  {line[:300]}\n" for line in tail)]
        replay = next((job for job in reversed(case.jobs) if job.argv[1:2] == ["replay"]), last)
        for job in dict.fromkeys([replay, last]):
            lines.append(f"command: {shlex.join(job.argv)[:400]}\n"
                         f"  repeat it with: sh {shlex.quote(str(job.folder / 'command'))}\n")
    if running := " ".join(process.name for process in processes.alive()):
        lines.append(f"still running: {running}\n")
    rerun = shlex.join([str(TESTS / "run"), "--build", str(case.build), case.dir.name])
    return "".join([*lines, f"kept: {case.dir}\nrerun: {rerun}\n"])


def is_expected(name, reason):
    rows = (shlex.split(line, comments=True) for line in EXPECTED_SKIPS.read_text().splitlines())
    return any(fnmatch.fnmatch(name, pattern) and words in reason
               for pattern, words in filter(None, rows))


def run_scenario(case):
    options = case.entry.options
    if not case.mpi and options.get("mpi") != "none":
        wanted = " ".join(f"{key}={options[key]}" for key in ("mpi", "needs") if key in options)
        raise Skip(f"no MPI installation fits {wanted}".strip())
    if case.sanitizer_flags and options.get("asan") == "no":
        raise Skip("it cannot hold under AddressSanitizer")
    module, function = case.entry.scenario.split(".")
    getattr(importlib.import_module(f"scenarios.{module}"), function)(case, **case.entry.keywords)
    processes.wait_until(lambda: not processes.alive(), "leftover processes to end", LINGER)


def test(listed, pytestconfig):
    options = pytestconfig.option
    build = options.build.resolve()
    case = Case(build, listed.entry, listed.mpi, build / "tests/work" / listed.name)
    shutil.rmtree(case.dir, ignore_errors=True)
    case.dir.mkdir(parents=True)
    skipped = failure = None
    try:
        run_scenario(case)
    except Skip as reason:
        skipped = str(reason)
        if options.strict_skips and not is_expected(listed.name, skipped):
            failure = f"skipped, which {EXPECTED_SKIPS} does not expect: {skipped}"
    except Exception as error:
        failure = explain(case, error)
    finally:
        processes.kill_all()
    if failure:
        pytest.fail(failure, pytrace=False)
    if not options.keep:
        shutil.rmtree(case.dir)
    if skipped is not None:
        pytest.skip(skipped)
