"""A data race is named as the likely cause of a difference, and --serial repeats it."""

import os
import re
import shutil

from . import openmp, replay
from .endings import place
from .hunt import hunt
from .solo import extract, run_alone

VERDICT = "A data race between threads is likely", "--serial", "ThreadSanitizer"


def blamed(case):
    case.record()
    case.mpirr("extract", "record", "-o", "solo", "--rank", "0", timing=0)
    case.replay(status=125).expect(*VERDICT)
    run_alone(case, status=125).expect(*VERDICT)
    case.record("--no-threads", dir="unordered")
    job = case.replay(dir="unordered", status=125).expect("lacks the order of threads")
    assert VERDICT[0] not in job.stderr


def repeated(case):
    case.env |= openmp.SETTINGS
    outputs = replay.record_two(case, "--serial")
    for output, record in outputs.items():
        job = case.replay(dir=record)
        assert job.stdout == output and len(job.remarks) == 1, job.remarks
    return outputs


def loses_updates(case):
    assert any(re.match("lost [1-9]", output) for output in repeated(case))


def forced(case):
    recorded = case.record("--serial")
    assert case.plain().stdout != recorded.stdout == case.replay().stdout
    extract(case, "--rank", "0")
    shutil.rmtree(case.dir / "record")
    assert run_alone(case).stdout == recorded.stdout


def generated(case, options=""):
    first, count = case.arguments
    count = os.environ.get("MPIRR_TEST_SEEDS", count)
    case.env |= openmp.SETTINGS
    command = case.command(first, count)
    recorded = case.record(*options.split(), command=command)
    pairs = zip(replay.lines(recorded), replay.lines(case.plain(command)), strict=True)
    assert sum(one != other for one, other in pairs) > int(count)
    # A sleep may end a serial turn, so there the program must sleep as it did.
    replay.assert_faithful(recorded, case.replay(timing=0 if options == "--serial" else 1))


def stalls(case):
    """The other timing has other sleeps."""
    case.env |= openmp.SETTINGS
    case.record("--serial")
    case.replay(status=125).expect("has stalled|have left their recorded order")


def hunted(case):
    """The first run fails the check, and so would a replay with other output."""
    failure = hunt(case, "--check", "false", "--narrow", 0, status=1).json["failure"]
    assert failure["serial"] and failure["confirmed"], failure
    case.replay()


def inlined(case):
    """GCC describes a parallel region inside the function that it was in."""
    case.record("--hang-timeout", "1", status=124)
    case.mpirr("info", "record").expect(
        *(rf"{thread}: waiting for a mutex .*" + place("", "/* the second lock */", "crossed.cpp")
          for thread in ("main", r"main\.1")), stream="stdout")
