"""Jobs that end badly. In endings.c, rank 1 is guilty only if the recorded race is forced."""

import os
import random
import re
import shlex
import shutil
import signal

from harness import compiler, processes

from .replay import assert_same

# No send of 2,000 bytes completes before its receive is posted.
SMALL_EAGER_LIMIT = {"UCX_RNDV_THRESH": 256, "MPIR_CVAR_NOLOCAL": 1,
                     "OMPI_MCA_btl_vader_eager_limit": 256, "OMPI_MCA_btl_sm_eager_limit": 256}


def place(function, marker, program="endings.c"):
    """A pattern for a frame in the program, at the line that holds `marker`."""
    line, = compiler.lines_with(program, marker)
    return rf"{function}\b.*{re.escape(program)}:{line}\b"


def assert_fails_again(case, *story, command=None, env=None):
    recorded = case.record(command=command, status=None)
    assert recorded.status not in (124, 125) and recorded.said[1][-1] == "about to fail"
    info = case.info()
    assert (info["outcome"], info["first_failed"]) == ("failed", 1), info["summary"]
    case.mpirr("info", "record").expect(r"rank 1\b", *story, stream="stdout")
    replayed = case.replay(status=None, env=env).expect(r"mpirr: .*rank 1\b")
    assert replayed.status not in (124, 125) and bool(replayed.status) == bool(recorded.status)
    assert_same(recorded, replayed)
    return recorded, replayed


def segfault(case):
    assert_fails_again(case, "SIGSEGV", place("write_to_nowhere", "/* the segfault */"),
                       place("fail", "    write_to_nowhere();"), "MPI_Sendrecv")


def failure(case, story):
    assert_fails_again(case, *story.split(","))


def starved(case, story):
    """The guilty rank takes all the memory that it may before it fails."""
    case.env["ENDINGS_STARVED"] = 1
    for job in assert_fails_again(case, *story.split(",")):
        assert "out of memory" not in job.stderr and "vanished" not in job.stderr
        assert case.arguments[0] != "complain" or "no memory is left" in job.stdout


def starved_recorder(case):
    """The rank asks after ever more files, until the recorder has used up its spare memory too."""
    job = case.record(status=None, env={"ENDINGS_STARVED": 1})
    job.expect("mpirr: out of memory", r"rank 1\b.*Cannot allocate memory")
    assert not re.search("rank 1 .*vanished", job.stderr)


def mpi_abort(case):
    recorded, replayed = assert_fails_again(case, "MPI_Abort", place("fail", "WORLD, 42"))
    assert recorded.status == replayed.status == 42


def exception(case):
    program = case.compile("endings.c", "-DTHROW", case.compile("throw.cpp", "-c"), "-lstdc++")
    for job in assert_fails_again(case, "SIGABRT", r"throw_uncaught\b.*throw\.cpp:6",
                                  command=case.command(program=program)):
        job.expect("nobody catches this")


def truncation(case):
    assert_fails_again(case, "(?i)truncat")
    fatal = [item for item in case.dump(event="receive") if item["rank"] == 1][-1]
    assert fatal["source"] == 0, f"the match that truncated is not in the record: {fatal}"


def eager_limit(case):
    """The recorded sends were buffered. In the replay, MPI would make each wait for the next."""
    assert_fails_again(case, "SIGSEGV", env=SMALL_EAGER_LIMIT)


def hang(case, story, cycle=""):
    recorded = case.record("--hang-timeout", "3", status=124)
    info = case.info()
    assert info["outcome"] == "hung", info["summary"]
    assert not cycle or sorted(info["cycle"]) == [0, 1], info["cycle"]
    case.mpirr("info", "record").expect(*story.split(","), stream="stdout")
    assert_same(recorded, case.replay(status=124).expect(*story.split(",")))


def quiet_hang(case, shell=None):
    """Open MPI's launcher has nothing to say, and leaves nothing behind."""
    temporary = case.dir / "temporary"
    temporary.mkdir()
    outliving = ["sh", "-c", 'trap : TERM; "$@"; exit', "sh"]
    command = case.command(wrapper=outliving if shell == "inside" else ())
    job = case.record("--hang-timeout", "3", status=124, env={"TMPDIR": temporary},
                      command=outliving + command if shell == "outside" else command)
    assert not re.search("ctrl-c|Segmentation|Forwarding signal|aborted", job.stderr)
    assert not list(temporary.iterdir())


def lost_program(case):
    program = case.dir / "program"
    shutil.copy(case.compile(), program)
    case.record(command=case.command(program=program))
    moved = program.rename(case.dir / "moved")
    job = case.replay(status=125).expect(f"program is not here: {re.escape(str(program))}\n",
                                         "mpirr replay record -- ")
    assert "usual causes" not in job.stderr
    case.replay(command=case.command(program=moved))


def interrupted(case, by):
    """The job is ended from outside, while rank 1 sleeps and the others wait for it."""
    job = case.start_record()
    job.wait_until(lambda: "about to fail" in job.said.get(1, []), "rank 1 to fall asleep")
    assert case.info()["outcome"] == "running"
    case.mpirr("info", "record").expect("MPI_Sendrecv", stream="stdout")
    if by == "ctrl-c":
        os.killpg(job.pid, signal.SIGINT)
    elif by == "one":
        os.kill(job.rank_pid(1), signal.SIGKILL)
    else:
        for process in processes.alive():
            processes.kill(process.pid, signal.Signals[by])
    job.wait(None)
    processes.wait_until(lambda: not processes.alive(), "the job to end")
    assert job.status not in (0, 125)
    assert case.info()["outcome"] in (("killed", "failed") if by == "one" else ("killed",))
    replayed = case.replay(status=None)
    assert replayed.status not in (0, 124, 125)
    assert_same(job, replayed)


def late_witness(case):
    """mpirr wakes to a death only after the launcher has ended the other ranks for it."""
    job = case.start_record(env={"OMPI_MCA_odls_base_sigkill_timeout": 1})
    job.wait_until(lambda: "about to fail" in job.said.get(1, []), "rank 1 to fall asleep")
    ranks = [job.rank_pid(rank) for rank in range(3)]
    job.wait_until(lambda: set(ranks) <= processes.watched_by(job.pid), "mpirr to find the ranks")
    with processes.paused(job.pid):
        os.kill(ranks[1], signal.SIGKILL)
        processes.wait_until(lambda: not {each.pid for each in processes.alive()} & set(ranks),
                             "the ranks to end")
    job.wait(None)
    info = case.info()
    assert (info["outcome"], info["first_failed"]) == ("killed", 1), info["summary"]


def suicide(case):
    """Under timing 1 the others are far behind when rank 0 is done."""
    recorded = case.record(status=None)
    info = case.info()
    assert (info["outcome"], info["first_failed"]) == ("killed", 0), info["summary"]
    case.replay(status=recorded.status).expect(f"{info['calls']} calls and 2 receives verified")


def killed_late(case):
    """The launcher's status is all that shows a kill after MPI_Finalize."""
    launch = shlex.join(map(str, case.command()))
    case.record(command=["sh", "-c", f"{launch}; exit $((9 * (1 - STEER_TIMING)))"], status=9)
    assert case.info()["outcome"] == "killed"
    case.replay(status=9)


def kill_once(case, seed):
    chance = random.Random(seed)
    moment = ("timer", "seal", "finalize")[seed % 3]
    plan = (f"{chance.choice([0, 0, -1, 1])} {moment} {chance.randrange(int(case.arguments[0]))} "
            f"{int(10 ** chance.uniform(0, 4.5))}")
    record = f"record-{seed}"
    job = case.record(dir=record, env={"TRAFFIC_KILL": plan}, status=None)
    assert job.status != 125, plan
    observed = job.said[0]
    kept = [f"{item['source']} {item['tag']}" for item in case.dump(dir=record, event="receive")]
    # The kill may fall between a receive and the line about it.
    assert kept[:len(observed)] == observed and len(kept) <= len(observed) + 1, \
        f"killed at {plan}: {len(observed)} receives were observed, and {len(kept)} are recorded"
    case.mpirr("check", record)
    replayed = case.replay(dir=record, status=None)
    assert replayed.status != 125 and not re.search("left the record|stall", replayed.stderr), plan
    assert replayed.said[0][:len(observed)] == observed, f"killed at {plan}: the replay differs"
    shutil.rmtree(case.dir / record)
    while case.jobs:
        shutil.rmtree(case.jobs.pop().folder)


def kills(case):
    for seed in range(int(os.environ.get("MPIRR_TEST_KILLS", 6))):
        kill_once(case, seed)
