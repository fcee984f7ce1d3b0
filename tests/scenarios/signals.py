"""A signal that the program handled comes again at the same place, and the real ones do not."""

import os
import signal

from .clocks import python_command
from .debug import debug
from .replay import assert_faithful, assert_same, lines
from .solo import assert_said_alone, extract, run_alone


def exact(case):
    recorded = case.record()
    assert lines(recorded) != lines(case.plain())
    assert_faithful(recorded, case.replay())


def warned(case):
    """Nobody sends the signal in the replay, which would otherwise never stop."""
    job = case.start_record()
    job.wait_until(lambda: len(lines(job)) == 2, "both ranks to be working")
    os.kill(job.rank_pid(1), signal.SIGTERM)
    assert_faithful(job.wait(), case.replay())


def fatal(case):
    recorded = case.record(status=None)
    assert recorded.status != 0
    replayed = case.replay(status=recorded.status)
    assert_same(recorded, replayed)
    assert not any("left the record" in remark for remark in replayed.remarks), replayed.remarks


def spins(case):
    recorded = case.record()
    replayed = case.replay()
    assert_same(recorded, replayed)
    replayed.expect("rank 0: signal 14, .* may not run at the same instruction")


def alone(case):
    recorded = case.record()
    extract(case, "--rank", "1")
    assert_said_alone(recorded, run_alone(case), 1)


def debugged(case):
    recorded = case.record()
    assert_same(recorded, debug(case, "continue"))


def python(case):
    command = python_command(case, "handled.py")
    recorded = case.record(command=command)
    assert lines(recorded) != lines(case.plain(command))
    assert_faithful(recorded, case.replay())


def hangs(case):
    recorded = case.record("--hang-timeout", "1", status=124)
    recorded.expect(r"in MPI_Recv, .*handled\.c:\d+")
    assert_same(recorded, case.replay(status=124))


def bare(case):
    settings = {"MPIRR_DIR": case.dir / "record", "LD_PRELOAD": case.librecord}
    recorded = case.plain(env=settings, timing=0)
    assert_same(recorded, case.plain(env=settings | {"LD_PRELOAD": case.libreplay}))
