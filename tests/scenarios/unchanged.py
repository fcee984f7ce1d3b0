"""A program, right or wrong, does the same when it is recorded and replayed as in a plain run."""

import os

from .replay import assert_faithful, assert_same

# What mpirr may add to the stack that a call takes in a plain run, in bytes.
STACK_ALLOWANCE = 2048


def alike(case, options=""):
    recorded = case.record(*options.split())
    assert_same(case.plain(timing=0), recorded)
    assert_faithful(recorded, case.replay())


def fatal(case, mistakes):
    """The job dies of the same call each time, or survives it each time."""
    deaths = 0
    for name in mistakes.split(","):
        command = case.command("single", name)
        plain = case.plain(command, status=None)
        recorded = case.record(command=command, dir=name, status=None)
        replayed = case.replay(dir=name, status=recorded.status)
        assert bool(plain.status) == bool(recorded.status), name
        assert plain.said[0] == recorded.said[0] == replayed.said[0], name
        if plain.status:
            replayed.expect("as recorded, rank 0")
            deaths += 1
    assert deaths


def small_stacks(case):
    """Binding a symbol lazily takes kilobytes, and would hide what the hooks take."""
    case.env["LD_BIND_NOW"] = "1"
    plain, recorded, replayed = case.plain(), case.record(), case.replay()
    assert_faithful(recorded, replayed)
    for name in "clocks", "messages":
        used = [int((job.folder / f"used.{name}").read_text())
                for job in (plain, recorded, replayed)]
        assert max(used) <= used[0] + STACK_ALLOWANCE, (name, used)


def exits_in_handler(case):
    """Most of these signals come while a block is being sealed. Hydra's own status is no guide:
    it is the rank's or 1, according to whether it sees the rank's socket close before its end."""
    for attempt in range(6):
        assert case.record(dir=f"record-{attempt}", status=None).expect("status 7").status in (1, 7)
        case.mpirr("check", f"record-{attempt}")


def make_pipes(case):
    for name in "pipe", "stream":
        os.mkfifo(case.dir / name)


def passive_target(case, level=""):
    make_pipes(case)
    case.env |= {"PASSIVE_LEVEL": level} if level else {}
    plain = case.plain()
    (case.dir / "flag").unlink(missing_ok=True)
    recorded = case.record()
    assert_same(plain, recorded)
    assert_faithful(recorded, case.replay(patience=None))


def unflushed(case):
    """Each batch runs while its rank waits, and the tools take that in their stride."""
    passive_target(case)
    tickets = [item["call"] for item in case.dump(event="ticket") if item["rank"] == 0]
    assert tickets.count("MPI_Win_sync") == len(case.arguments) - 1, tickets
    case.mpirr("races", "record")
    case.mpirr("extract", "record", "--rank", "0", "-o", "alone")


def answered(case):
    """How often the target polls depends on a pipe, so there is no replay."""
    make_pipes(case)
    assert_same(case.plain(), case.record())


def without_mpi(case):
    """A script's other programs may refer to MPI weakly, or have stubs for it."""
    sources = {"weak": "#pragma weak MPI_Comm_rank\nint MPI_Comm_rank(int, int *);\n"
                       "int main(void) { return MPI_Comm_rank ? 3 : 0; }",
               "stub": "int MPI_Comm_size(int comm, int *size) { *size = 7; return 0; }",
               "serial": "int MPI_Comm_size(int, int *);\n"
                         "int main(void) { int n; return MPI_Comm_size(0, &n) || n != 7; }"}
    for name, more in ("weak", ["-fPIE", "-pie"]), ("stub", ["-shared"]), ("serial", ["./stub"]):
        (case.dir / f"{name}.c").write_text(sources[name] + "\n")
        case.run(["gcc", "-o", name, f"{name}.c", *more])
    case.record(command=["sh", "-c", './weak && ./serial && exec "$@"', "sh", *case.command()])


def sleeping_holder(case):
    """A rank outside MPI is at work, even if another waits for its lock."""
    make_pipes(case)
    case.record("--hang-timeout", "1")
