"""A replay gives the program the clocks and the entropy that it had."""

import re
import shutil
import time

from harness import TESTS, Skip

from .replay import assert_faithful, assert_same, lines

SPIN_READS = 200000

# These move too slowly to be sure of differing between two runs.
COARSE = re.compile(r"\d+: (time|times|clock) ")


def assert_all_differ(recorded, other):
    same = [line for line in set(lines(recorded)) & set(lines(other)) if not COARSE.match(line)]
    assert not same, same


def next_second():
    time.sleep(1 - time.time() % 1)


def exact(case):
    recorded = case.record()
    assert_all_differ(recorded, case.plain())
    assert_faithful(recorded, case.replay())


def sources(case):
    """Also behind a shell, which has the rank's variables and reads clocks of its own."""
    command = case.command(wrapper=["bash", "-c", 'date >/dev/null; "$@"; exit $?', "wrapper"])
    recorded = case.record(command=command)
    assert_all_differ(recorded, case.plain())
    next_second()
    assert_faithful(recorded, case.replay())

    events = case.dump("--event", "clock", "--rank", "0")
    assert case.info()["ranks"][0]["clock_reads"] == len(events)
    early = next(item for item in events if item["call"] == "time")
    assert early["after_call"] == 0
    assert f"time before Init {early['nanoseconds'] // 10**9:x}" in recorded.said[0]
    assert {item.get("thread") for item in events} == {None, *(f"main.{i}" for i in (1, 2, 3, 4))}


def off(case):
    recorded = case.record("--no-clocks")
    assert not case.dump("--event", "clock")
    replayed = case.replay()
    assert len(replayed.remarks) == 1, replayed.remarks
    assert_all_differ(recorded, replayed)


def spin(case, source):
    """The record has the program's reads and none of MPI's, in 2 bytes each."""
    recorded = case.record(command=case.command("spin", source))
    assert_faithful(recorded, case.replay())
    assert SPIN_READS <= case.info()["ranks"][0]["clock_reads"] < SPIN_READS + 10
    assert (case.dir / "record/rank-0.mpirr").stat().st_size <= 2 * SPIN_READS


def killed(case):
    recorded = case.record(status=None)
    assert recorded.status != 0
    assert_same(recorded, case.replay(status=None))


def signals(case):
    case.record()
    assert case.info()["clock_reads"] >= 400 * 2000
    case.replay()


def jumps(case):
    """The handler runs before a read, so its jump leaves none half done."""
    recorded = case.record()
    assert not any("jumped out" in remark for remark in recorded.remarks), recorded.remarks
    assert not any("jumped out" in remark for remark in case.replay().remarks)


def library(case):
    """The program's own library has a name like one of MPI's."""
    built = case.compile("stopwatch.c", "-shared", "-fPIC")
    for name in "libmpi_timers.so", "libpsmile.so":
        command = case.command("library", shutil.copy(built, case.dir / name))
        recorded = case.record(command=command, dir=f"{name}.record")
        assert_faithful(recorded, case.replay(dir=f"{name}.record"))


def sanitizer(case):
    """Clang's allocator reads the clock at its first use of each size."""
    flags = ["-fsanitize=address", "-cc=clang"]
    probe = ["clang", "-fsanitize=address", "-shared", "-shared-libasan", "-xc", "/dev/null"]
    if not shutil.which("clang") or case.run(probe, status=None).status:
        raise Skip("there is no Clang with AddressSanitizer")
    if case.mpi.family != "mpich":
        raise Skip("only MPICH's wrapper takes another compiler by an option")
    recorded = case.record(command=case.command("allocate"))
    command = case.command("allocate", program=case.compile("clocks.c", *flags))
    replayed = case.replay(command=command, env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert_same(recorded, replayed)
    assert not clock_remarks(replayed)


def clock_remarks(job):
    return [remark for remark in job.remarks if re.match(r"mpirr: rank \d+ .* often than", remark)]


def timers(case):
    """The program itself insists that its time never runs backwards."""
    recorded = case.record()
    replayed = case.replay(env={"TIMERS": "1"})
    assert_same(recorded, replayed)
    remark, = clock_remarks(replayed)
    assert "reads MPI_Wtime more often than it did, first after call" in remark

    waited = case.replay(env={"TIMERS": "wait"})
    assert waited.said[0][:6] == recorded.said[0][:6] and len(waited.said[0]) == 10

    recorded = case.record(dir="timed", env={"TIMERS": "1"})
    replayed = case.replay(dir="timed", command=case.command(wrapper=["env", "-u", "TIMERS"]))
    assert_same(recorded, replayed)
    remark, = clock_remarks(replayed)
    assert "less often" in remark


def deadlines(case, skew):
    """The record's clocks are `skew` seconds ahead, as on another day or another host."""
    library = case.compile("skew.c", "-shared", "-fPIC")
    recorded = case.record(env={"LD_PRELOAD": library}, command=case.command(skew))
    # Its waits take locks that the record lacks.
    replayed = case.replay("--no-verify", command=case.command("wait"), env={"LD_PRELOAD": ""})
    assert_same(recorded, replayed)
    assert abs(int(recorded.said[0][0].split()[-1]) / 1e9 - time.time() - int(skew)) < 3600


def unknown_rank(case):
    """With another name and another build id, a process cannot know that it will be a rank."""
    case.record()
    other = shutil.copy(case.compile("clocks.c", "-O0"), case.dir / "other")
    case.replay(command=case.command(program=other)).expect(
        "has not been given the clocks and entropy that it read before MPI_Init")


def python_command(case, script):
    """Debian builds mpi4py for Open MPI alone; another installation may bring its own Python."""
    python = case.mpi.prefix / "bin/python3"
    found = python.exists() and case.run([python, "-c", "import mpi4py"], status=None).status == 0
    if not found or (case.mpi.prefix.name == "usr" and case.mpi.family != "openmpi"):
        raise Skip("there is no mpi4py for this MPI")
    return case.command(TESTS / "programs" / script, program=python)


def python(case):
    """The threads' waits for the interpreter's lock read the clock, and must disturb nothing."""
    command = python_command(case, "runtime.py")
    recorded = case.record(command=command, env={"PYTHONHASHSEED": "random"})
    assert_all_differ(recorded, case.plain(command))
    assert_same(recorded, case.replay(env={"PYTHONHASHSEED": "random"}))


def futures(case):
    command = python_command(case, "futures.py")
    recorded = case.record(command=command)
    assert recorded.stdout.count("task") == 30
    assert case.replay().stdout == recorded.stdout
