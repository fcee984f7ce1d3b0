"""A replay that leaves the record says where and how, and one that keeps to it is left alone."""

import shutil

from .replay import assert_faithful, assert_same

LEFT = r"mpirr: rank {} left the record at call \d+"
IN_EXCHANGE = LEFT + r", in exchange \(\S*deviate\.c:\d+\)"

# What deviate.c is told to do, and what the report must say.
DEVIATIONS = {
    "call": [IN_EXCHANGE.format(2), r"recorded +MPI_Recv +from rank 1, message 0, tag 4, 8 bytes",
             r"replayed +MPI_Iprobe +any source, tag 4"],
    "source": [IN_EXCHANGE.format(2), r"recorded .*from rank 1", r"replayed .*from rank 0"],
    "tag": [IN_EXCHANGE.format(2), r"recorded .*tag 4", r"replayed .*tag 5"],
    "comm": [IN_EXCHANGE.format(2), r"replayed .*MPI_Recv"],
    "size": [IN_EXCHANGE.format(1), r"recorded .* 8 bytes", r"replayed .* 12 bytes"],
    "destination": [IN_EXCHANGE.format(1), r"recorded .*to rank 2", r"replayed .*to rank 0"],
    "root": [IN_EXCHANGE.format(2), r"recorded +MPI_Bcast", r"replayed +MPI_Bcast"],
    "scattered": [LEFT.format(1)],
    "early": [LEFT.format(1), r"recorded +MPI_Send .*to rank 2"],
    "extra": [LEFT.format(2), r"recorded +MPI_Finalize", r"replayed +MPI_Send"],
    "exit": [r"mpirr: rank 1\b", "exit"],
    "crash": [r"mpirr: rank 1\b", "SIGABRT"],
    "status": [r"mpirr: rank 2\b", "exit"],
}


def deviations(case, kinds):
    case.record()
    for kind in kinds.split(","):
        replayed = case.replay(env={"DEVIATE": kind}, status=125).expect(*DEVIATIONS[kind])
        unchanged = "The program and its libraries are unchanged"
        assert replayed.stderr.count(unchanged) == 1, replayed.stderr


def bare(case):
    """Without the command, the rank speaks for itself."""
    case.record()
    job = case.plain(patience=10, status=None, env={
        "DEVIATE": "tag", "LD_PRELOAD": case.libreplay, "MPIRR_DIR": case.dir / "record"})
    assert job.status != 0
    job.expect(LEFT.format(2), *DEVIATIONS["tag"][1:])


def rank_count(case):
    case.record()
    for ranks in (2, 4):
        case.replay(command=case.command(ranks=ranks), status=125).expect(
            rf"mpirr: .*(\b3\b.*\b{ranks}\b|\b{ranks}\b.*\b3\b)")


def verify(case):
    """A payload that varies outside MPI is caught with --verify, and only then."""
    recorded = case.record()
    assert_faithful(recorded, case.replay(env={"DEVIATE": "payload"}))
    recorded = case.record("--verify", dir="verified")
    assert_faithful(recorded, case.replay(dir="verified").expect("payload"))
    case.replay(dir="verified", env={"DEVIATE": "payload"}, status=125).expect(
        LEFT.format("[12]"), "payload|contents|data")


def rebuilt(case):
    shutil.copy(case.compile(), case.dir / "app")
    recorded = case.record(command=case.command(program="./app"))
    shutil.copy(case.compile(None, "-DREBUILT"), case.dir / "app")
    replayed = case.replay().expect("an added line", stream="stdout")
    assert sum("rebuilt" in remark for remark in replayed.remarks) == 1, replayed.remarks
    assert_same(recorded, replayed)


def slow(case):
    """One rank sleeps for longer than a stall takes to be reported, while the others wait."""
    assert_faithful(case.record(), case.replay(env={"DEVIATE": "slow"}))


def stall(case):
    """The wrong thread holds a lock of the program's. Gates without patience make sure of it."""
    case.record()
    case.replay(patience=None, status=125).expect("stall", r"rank 0\b", r"main\.[12]")
