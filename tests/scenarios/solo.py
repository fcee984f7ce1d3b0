"""A rank that is extracted runs alone, and says what it said in the job."""

import os
import shutil
import sys
import zlib

from harness import Skip, processes
from harness.case import PATIENCE
from harness.mpis import session_folder

from .debug import batch
from .endings import place

EVERY_RANK = os.environ.get("MPIRR_TEST_EVERY_RANK")


def extract(case, *options, output="solo", **settings):
    return case.mpirr("extract", "record", "-o", output, *options, timing=1, patience=PATIENCE,
                      **settings)


def run_alone(case, *options, solo="solo", **settings):
    """No other rank opens a gate, so the rank hardly waits at one."""
    return case.replay(*options, dir=solo, patience=1, **settings)


def assert_said_alone(recorded, alone, rank):
    assert alone.said == {number: said for number, said in recorded.said.items() if number == rank}
    printed = iter(recorded.stdout.splitlines())
    assert all(line in printed for line in alone.stdout.splitlines()), alone.stdout


def alone(case, ranks, *options):
    recorded = case.record(*options)
    extract(case, "--rank", f"0-{case.ranks - 1}", output="ranks")
    shutil.rmtree(case.dir / "record")
    (case.dir / "gifts.data").unlink(missing_ok=True)
    printed = ""
    for rank in ranks:
        job = run_alone(case, solo=f"ranks/rank-{rank}.solo" if case.ranks > 1 else "ranks")
        assert_said_alone(recorded, job, rank)
        assert len(job.remarks) == 1 and f"rank {rank} of {case.ranks} alone" in job.remarks[0]
        printed += job.stdout
    assert recorded.said or 0 not in ranks or printed == recorded.stdout


def sample(case):
    """The name chooses a rank. Rank 0 sees most races, so one of the two families runs that."""
    if case.arguments == ("shared",):
        return refused(case)
    if case.entry.program == "sessions.c" and case.mpi.family == "openmpi":
        raise Skip("Open MPI makes no communicator from a group without its launcher")
    number = zlib.crc32(case.entry.name.encode())
    is_first = case.ranks == 1 or number % 2 == (case.mpi.family == "mpich")
    rank = 0 if is_first else 1 + number // 2 % (case.ranks - 1)
    alone(case, range(case.ranks) if EVERY_RANK else [rank])


def any_ending(case):
    """For a program that may fail. A rank that was killed may have been about to say more."""
    recorded = case.record(status=None)
    extract(case, "--rank", f"0-{case.ranks - 1}", output="ranks")
    for rank in range(case.ranks):
        job = run_alone(case, solo="ranks" if case.ranks == 1 else f"ranks/rank-{rank}.solo",
                        status=None if recorded.status else 0).expect("calls verified")
        said = recorded.said.get(rank, [])
        assert job.status != 125 and job.said.get(rank, [])[:len(said)] == said


def doubted(case):
    """Under the other timing, the extracting replay's reductions get other terms."""
    case.record(command=case.command("0", "MPI_Iscan"))
    extract(case, "--rank", "0").expect("results may differ")
    run_alone(case, "--quiet", status=125).expect("extracted from may have differed from the job")


def first(case):
    alone(case, [0])


def own_folder(case):
    """Two ranks alone would share Open MPI 4's folder. Here that cannot be made."""
    if case.mpi.release >= 5:
        raise Skip("Open MPI 5 gives each lone rank a folder by itself")
    recorded = case.record()
    extract(case, "--rank", "0")
    temporary = case.dir / "tmp"
    temporary.mkdir()
    shared = temporary / session_folder()
    shared.touch()
    job = run_alone(case, env={"TMPDIR": temporary})
    assert_said_alone(recorded, job, 0)
    assert job.stderr.count("\n") == 1, job.stderr
    processes.wait_until(lambda: list(temporary.iterdir()) == [shared], "its files to be removed")


def gifts(case):
    alone(case, range(case.ranks))
    assert not (case.dir / "gifts.data").exists(), "a rank alone wrote the program's file"


def failure(case):
    """The rank that failed is the default. Another one ends where the launcher killed it."""
    recorded = case.record(status=None)
    extract(case)
    failed = run_alone(case, status=None).expect("mpirr: as recorded, rank 1 ")
    assert failed.status not in (0, 124, 125)
    assert_said_alone(recorded, failed, 1)
    if case.arguments == ("segfault",):
        failed.expect(place("write_to_nowhere", "/* the segfault */"))
        extract(case, "--rank", "2", output="other")
        run_alone(case, solo="other", status=recorded.status).expect(
            r"end of its extract, at call \d+ \(MPI_Sendrecv\)", "rank 1 crashed")


def hang(case):
    recorded = case.record("--hang-timeout", "1", status=124)
    extract(case, status=125).expect("no rank of record failed; choose one with --rank")
    extract(case, "--rank", "1")
    assert_said_alone(recorded, run_alone(case, status=124).expect(r"\(MPI_Recv\)"), 1)


def debug(case, *commands, options=(), solo="solo"):
    return case.mpirr("debug", solo, *options, "--", *batch(*commands), patience=1)


def standard_input(case):
    """The extract has moved, and gdb gives the input to each run."""
    recorded = case.record(stdin=b"17 4\nsome more\n")
    extract(case, "--rank", "0")
    shutil.rmtree(case.dir / "record")
    (case.dir / "solo").rename(case.dir / "it's moved")
    assert_said_alone(recorded, run_alone(case, solo="it's moved"), 0)
    session = debug(case, "mpirr call 3", "continue", "continue", "run", "continue",
                    solo="it's moved")
    session.expect(r"Rank 0 of 3 is at call 3", r"(?s)(exited normally.*){2}", stream="stdout")
    assert session.said == {0: recorded.said[0]}


def rebuilt(case):
    recorded = case.record()
    extract(case, "--rank", "1")
    valgrind = ["valgrind", "-q", "--error-exitcode=9", "--undef-value-errors=no", case.compile()]
    for command in [case.compile("gifts.c", "-O0", "-fsanitize=address")], valgrind:
        job = run_alone(case, command=command, env={"ASAN_OPTIONS": "detect_leaks=0"})
        assert_said_alone(recorded, job, 1)


def divergence(case):
    case.record(env={"GIFTS_VALUE": "a"})
    extract(case, "--rank", "2", env={"GIFTS_VALUE": "a"})
    run_alone(case, env={"GIFTS_VALUE": "a"})
    where = r"rank 2 left the extract at call 3, in " + place("main", "/* passed */", "gifts.c")
    run_alone(case, env={"GIFTS_VALUE": "b"}, status=125).expect(
        where, "data that MPI_Allreduce sends differs", "4 calls verified")
    run_alone(case, "--no-verify", env={"GIFTS_VALUE": "b"}).expect("without the data sent")
    run_alone(case, "--no-verify", env={"GIFTS_VALUE": "ab"}, status=125).expect(
        where, "recorded  MPI_Allreduce  sending 4 bytes",
        "replayed  MPI_Allreduce  sending 8 bytes")
    run_alone(case, command=[case.compile(), "0"], status=125).expect("replayed  MPI_Finalize")
    run_alone(case, command=["true"], status=125).expect("nothing was replayed")
    extract(case, "--rank", "2", output="other", env={"GIFTS_VALUE": "ab"}, status=125).expect(
        "left the record", "nothing was extracted")
    assert not (case.dir / "other").exists()


def damaged(case):
    case.record()
    extract(case, "--rank", "0")
    whole = (case.dir / "solo").read_bytes()
    extract(case, "--rank", "1", status=125).expect("solo exists already")
    assert (case.dir / "solo").read_bytes() == whole
    info = case.info("solo")
    assert (info["rank"], info["size"], info["calls"], info["failed"]) == (0, 3, 4, False), info
    case.mpirr("info", "solo").expect("rank 0 of 3", "gifts.* pass", stream="stdout")
    assert case.mpirr("check", "solo", "--json").json["ok"]

    bad = case.dir / "bad"
    for at in range(0, len(whole), len(whole) // 20):
        for kind, data in (("corrupt", whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1:]),
                           ("cut", whole[:at])):
            bad.write_bytes(data)
            problem, = case.mpirr("check", "bad", "--json", status=1).json["problems"]
            assert problem["kind"] == kind
    for subcommand in "replay", "debug", "info":
        case.mpirr(subcommand, "bad", status=125).expect("bad is cut short at byte")
    shutil.copy(case.dir / "record/rank-0.mpirr", bad)
    case.mpirr("replay", "bad", status=125).expect("bad is not an mpirr extract")


def refused(case):
    case.record()
    extract(case, "--rank", "1", status=125).expect(
        "nothing was extracted: rank 1 calls MPI_Win_allocate_shared, which cannot be served alone")
    assert not [*case.dir.glob("solo"), *case.dir.glob(".mpirr-*")]


def large(case):
    """Neither side's memory grows with the data, and noise is stored at its own size."""
    received = int(case.arguments[0]) << 20
    recorded = case.record()
    measure = [sys.executable, "-c",
               "import os, resource, sys; os.spawnv(os.P_WAIT, sys.argv[1], sys.argv[1:]); "
               "peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024; "
               "os.write(1, b'%d ' % peak)"]
    captured = extract(case, "--rank", "0", "--verbose", "--", *case.command(wrapper=measure))
    assert received < (case.dir / "solo").stat().st_size < 1.05 * received
    served = run_alone(case, command=[*measure, case.compile(), *case.arguments])
    assert served.said == {0: recorded.said[0]}
    peaks = [int(line) for job in (captured, served) for line in job.stdout.split()]
    assert len(peaks) == 3 and max(peaks) < received / 2, peaks
    (case.dir / "solo").unlink()


def packed(case):
    alone(case, [0])
    solo = case.dir / "ranks/rank-0.solo"
    assert solo.stat().st_size < case.info(solo)["received_bytes"] / 8


def reverse(case):
    """From the crash back to the receive that brought the bad value, and the same after `run`."""
    case.record(status=None)
    extract(case)
    back = ["continue", "watch -l in[1]", "reverse-continue"]
    session = debug(case, *back, "delete", "run", *back, options=["--from", "22"])
    session.expect(r"(?s)(/\* the crash \*/.*?Old value = 1073741824.*?"
                   r"at call 22 of 23 \(MPI_Recv\).*?/\* the bad receive \*/.*?){2}",
                   stream="stdout")
