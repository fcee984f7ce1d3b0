"""What mpirr says about a fault is the fault, and no more than it knows."""

import re
import sys

from harness import SOURCE, compiler

from .hunt import hunt, start


def hang_is_kept(case, headline):
    """Only the first run hangs, so a second look at another run would lose it."""
    found = hunt(case, "--hang-timeout", 0.5, "--runs", 1, "--narrow", 0, status=1)
    failure = found.json["failure"]
    assert failure["outcome"] == "hung" and re.search(headline, failure["summary"]), failure


def varying(case):
    job = hunt(case, "--runs", 2, command=case.command("reads"))
    assert job.json["exhaustive"] and job.json["runs"] == 1
    for mode, cause in [("entropy", "entropy"), ("files", "files that it changes"),
                        ("pid", "process ids"), ("signal", "signals"),
                        ("senders", "the order of its threads")]:
        job = hunt(case, "--runs", 2, command=case.command(mode)).expect(f"also sees .*{cause}")
        assert not job.json["exhaustive"] and job.json["runs"] == 2


def wall_limit(case):
    """Which collectives then meet decides whether MPI hangs or reports an error."""
    hunt(case, "--runs", 60, "--hang-timeout", 0.5, "--narrow", 0, status=1)
    assert "MPI_Allreduce" in case.info()["mismatches"][0]


def refusal(case):
    command = case.command(wrapper=["env", "MPIRR_STEER=/nonexistent"])
    script = ["sh", "-c", 'exec "$@"', "sh", *command]
    start(case, command=script).wait(125).expect("no failure of the program's")
    assert not (case.dir / "record").exists()


def looks(case):
    def sleeps(kind, *options):
        folder = f"record-{len(case.jobs)}"
        command = case.command("looks", kind)
        return "slept" in case.record(*options, command=command, dir=folder).stdout

    assert not sleeps("clock")
    for kind in ("clock", "file"):
        assert any(sleeps(kind, "--seed", seed) for seed in range(20)), kind


def unbuffered(case):
    case.plain()
    failure = hunt(case, "--unbuffered", "--hang-timeout", 0.5, "--narrow", 0, "--runs", 1,
                   status=1).json["failure"]
    assert failure["summary"] == "the job hung in a deadlock" and failure["confirmed"], failure


def different(case):
    case.record("--hang-timeout", 0.5, status=124).expect(
        "hung in a deadlock", "waiting for rank 1 to join",
        "different collectives on world: as collective 2, ranks 0, 2 called MPI_Allreduce, but "
        "rank 1 called MPI_Gather with root 1")


def skipped(case):
    case.record()
    case.mpirr("info", "record").expect(
        "a skipped collective on world: as collective 1, rank 1 called MPI_Reduce with root 0, but "
        "rank 0 never did", stream="stdout")
    case.record(command=case.command("eager"), dir="sound")
    assert case.info("sound")["mismatches"] == []


def behind(case):
    case.record("--hang-timeout", 0.5, status=124).expect(
        "rank 0 called MPI_Bcast with root 0, but rank 1 never did")


def roots(case):
    """There are more communicators than are followed in the first reading."""
    case.record()
    assert case.info()["mismatches"] == [
        "different collectives on world.299: as collective 1, rank 0 called MPI_Bcast with root 0, "
        "but rank 1 called MPI_Bcast with root 1"]


def channels(case):
    def kibibytes(count):
        case.record(command=case.command("channels", count), dir=f"record-{count}")
        measure = ("import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True);"
                   "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)")
        job = case.run([sys.executable, "-c", measure, case.tool, "info", f"record-{count}"],
                       env={"ASAN_OPTIONS": "quarantine_size_mb=0"})
        return int(job.stdout.split()[-1])

    assert kibibytes(300000) < kibibytes(10000) + 4096


def wrapper(case):
    first, second, never = (rf"wrapped\.c:{number}\b"
                            for number in compiler.lines_with("wrapped.c", "MPI_Recv(&"))
    case.record("--hang-timeout", 0.5, status=124).expect(f"rank 0 .* at main \\({never}")
    case.mpirr("races", "record", status=None).expect(first, second, stream="stdout")


def payloads(case):
    def replay(change, status=125):
        return case.replay(env={"CHANGE": change}, status=status)

    case.record("--verify")
    assert "padding" not in replay("nothing", status=0).stderr
    assert replay("padding", status=0).stderr.count("bytes that look like padding") == 1
    replay("member").expect(r"in both +MPI_Allgather", "first in byte 8 of 16",
                            r"recorded  02 00 00 00 fd 7f 00 00\n  replayed  03 00 00 00 fd 7f")
    replay("number").expect(r"first in element \[1\] of 3:\n  recorded  2.5\n  replayed  2.75\n")
    replay("long").expect(r"recorded  checksum (\w{8})\n  replayed  checksum (?!\1)")


def library(case):
    def make(tag):
        (case.dir / "tag.c").write_text(f"int chosen_tag(void) {{ return {tag}; }}\n")
        case.run([case.mpi.mpicc, "-shared", "-fPIC", "tag.c", "-o", "libtag.so"])

    make(1)
    case.run([case.mpi.mpicc, "-DLIBRARY", "-D_GNU_SOURCE",
              SOURCE / "tests/programs/misdiagnosed.c", "-pthread",
              *case.sanitizer_flags, "-L.", "-ltag", f"-Wl,-rpath,{case.dir}", "-o", "app"])
    case.record(command=case.command(program="./app"))
    make(2)
    job = case.replay(status=125).expect(r"The run used \S*/libtag\.so, which has")
    assert "uninitialised" not in job.stderr and job.stderr.count("The run used") == 1


def options(case):
    case.record("--no-clocks")
    job = case.replay(env={"CHANGE": 1}, status=125).expect("This record has no clocks")
    assert "uninitialised" not in job.stderr
