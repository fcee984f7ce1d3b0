"""Threads each get the messages that they got, or the replay names the thread that does not."""

import os
import signal

from .replay import assert_faithful, assert_same, lines


def crowd(case):
    """The races are not steered, but there are too many for two runs to agree."""
    recorded = case.record()
    assert lines(recorded) != lines(case.plain())
    assert_faithful(recorded, case.replay())


def ending(case, words):
    """One thread ends the rank while the others have events to come."""
    recorded = case.record(status=None)
    replayed = case.replay(status=recorded.status)
    assert recorded.status != 0
    assert_same(recorded, replayed)
    replayed.expect(f"as recorded, rank 0 {words}")


def killed(case):
    recording = case.start_record()
    pid = recording.rank_pid(0)
    recording.wait_until(lambda: case.info()["receives"] > 100, "a hundred receives")
    os.kill(pid, signal.SIGKILL)
    recorded = recording.wait(None)
    replayed = case.replay(status=None)
    assert "left the record" not in replayed.stderr and "stall" not in replayed.stderr
    replayed.expect(f" {case.info()['receives']} receives verified")
    assert replayed.status == recorded.status


def single(case):
    """Without the order of threads, the wrong one runs the region."""
    case.record("--no-threads")
    case.replay(patience=None, status=125).expect(
        "stall", "On rank 0 it is the turn of thread main ")


def serialized(case):
    recorded = case.record("--no-threads")
    assert_faithful(recorded, case.replay(timing=0, patience=None))
    case.replay(patience=None).expect(
        r"rank 0: thread main\.1 makes call \d+, which thread main made",
        "results may differ, because .*other threads made some calls")
