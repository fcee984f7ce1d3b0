"""One-sided calls."""

import os
import signal

from .replay import assert_faithful, assert_same, forced, lines


def ordered(case, warning=None):
    """MPI may hold an operation back until all ranks end their epoch, so no gate can steer a plain
    run. Under mpirr it runs when its own rank does: rank 1 wins each race in the record, and rank 2
    would in a replay that forced nothing."""
    recorded = case.record()
    races = [line for line in lines(recorded) if " race " in line]
    assert len(races) >= 9 and all(line.endswith(": rank 1") for line in races), races
    assert "tested in vain" in recorded.said[0]
    assert [item["call"] for item in case.info()["warnings"]] == ([warning] if warning else [])
    (assert_same if warning else assert_faithful)(recorded, case.replay())


def refused(case):
    """A call that is not valid fails as it does without mpirr, and holds up no other."""
    recorded = case.record()
    errors = [[line for line in lines(job) if "class" in line]
              for job in (recorded, case.plain(timing=0))]
    assert errors[0] == errors[1] and len(errors[0]) == 8, errors
    assert_faithful(recorded, case.replay())


def assert_reaches(recorded, replayed):
    """A rank that was killed may have had one more task than it said."""
    for rank, said in recorded.said.items():
        assert replayed.said[rank][:len(said)] == said, f"rank {rank} got other tasks"
        assert len(replayed.said[rank]) <= len(said) + 1


def crashed(case):
    recorded = case.record(status=None)
    recorded.expect("crashed with SIGSEGV")
    assert_reaches(recorded, case.replay(status=recorded.status))


def killed(case):
    """The ranks do nothing but draw tickets, so the kill lands among them."""
    job = case.start_record()
    job.wait_until(lambda: len(job.said) == 2 and all(len(said) > 50 for said in job.said.values()),
                   "50 tasks each")
    os.kill(job.rank_pid(1), signal.SIGKILL)
    job.wait(None)
    replayed = case.replay(status=None)
    assert replayed.status != 125, replayed.stderr
    assert_reaches(job, replayed)


def unordered(case):
    """A call that cannot be ordered draws a warning, and the others still are."""
    recorded = case.record().expect("warning: MPI_Fetch_and_op")
    assert_same(recorded, case.replay().expect("warning: MPI_Fetch_and_op"))


def verified(case):
    case.record("--verify")
    case.replay(status=125).expect("The data that MPI_Fetch_and_op gives differs")


def unchanged(case):
    """The program checks its own results."""
    plain = case.plain()
    for name, options in ("record", []), ("verified", ["--verify"]):
        assert_same(plain, case.record(*options, dir=name))
        assert_faithful(plain, case.replay(dir=name))


def batched(case, apart=None):
    """Ranks that MPI takes to be on other hosts draw their tickets through MPI."""
    if apart:
        case.env["MPIR_CVAR_NOLOCAL"] = "1"
    forced(case)
    tickets = [(item["rank"], item["call"]) for item in case.dump(event="ticket")]
    assert tickets == [(1, "MPI_Fetch_and_op"), (2, "MPI_Fetch_and_op")], tickets
    case.mpirr("races", "record").expect("replaying record to trace it")


def lax(case):
    """Each call that could show a waiting batch runs it first."""
    unchanged(case)
    tickets = [item["call"] for item in case.dump(event="ticket") if item["rank"] == 1]
    assert {"MPI_Get", "MPI_Put", "MPI_Send", "MPI_Waitall", "MPI_Iprobe"} <= set(tickets), tickets
    case.mpirr("races", "record")
    case.mpirr("extract", "record", "--rank", "1", "-o", "alone")
    case.replay(dir="alone")
