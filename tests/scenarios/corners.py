"""Programs that are awkward for a preload run under it as they do without it, and replay."""

from .endings import SMALL_EAGER_LIMIT
from .replay import assert_same


def fails(case, story, eager=""):
    recorded = case.record(status=None)
    case.mpirr("info", "record").expect(*story.split(","), stream="stdout")
    replayed = case.replay(status=recorded.status, env=SMALL_EAGER_LIMIT if eager else {})
    assert_same(recorded, replayed.expect("as recorded"))


def hangs(case, story):
    recorded = case.record("--hang-timeout", "1", status=124)
    assert_same(recorded, case.replay(status=124).expect(*story.split(",")))


def stalls(case):
    """A collective that lacks a member counts as a wait, and not as slow work."""
    case.record()
    job = case.replay(env={"MISPLACE": 1}, status=125).expect("stalled", "MPI_Barrier")
    # A stall that is only suspected takes 60 s.
    job.expect(r"got on for [1-5]?\d s")


def killed(case):
    """The replay gets no signal, and must not wait for one."""
    recorded = case.record(status=None)
    assert case.info()["outcome"] == "killed"
    assert_same(recorded, case.replay(env={"REFRAIN": 1}, status=recorded.status))
