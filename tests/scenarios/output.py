"""Status 0 means the same result."""

from .replay import assert_faithful, assert_races_differ

RECORDED = {"STEER_SECRET": "a1"}
SPLIT = {"STEER_SECRET": "a2"}  # the same bytes, in other calls
OTHER = {"STEER_SECRET": "b1"}
SAME = "same standard output and writes to files"
LINE = ["rank 1's standard output differs at line 2", "recorded  the answer is a today",
        "replayed  the answer is b today"]
DIFFERENCES = {
    "address": ["at line 3", "looks like an address"],
    "more": ["at line 5", r"recorded  \(nothing more\)", "replayed  more"],
    "late": ["rank 0 wrote something else to its standard output"],
    "write": ["rank 0 wrote something else to result 0"],
    "writev": ["rank 0 wrote something else to result 0"],
    "offset": ["rank 0 wrote something else to result 0"],
    "exit": ["rank 0 wrote something else to unclosed 0"],
    "mpi": ["rank 1 wrote something else to together"],
}


def differs(case):
    case.record(env=RECORDED)
    case.replay(env=SPLIT).expect(SAME)
    case.replay(env=OTHER, status=125).expect(*DIFFERENCES[case.arguments[0]])


def line(case):
    case.record(env=RECORDED)
    case.replay("--quiet", env=OTHER, status=125).expect(*LINE)
    case.replay("--no-verify", env=OTHER).expect(*LINE)
    rebuilt = case.command(program=case.compile("output.c", "-Wl,--build-id=0x1234"))
    case.replay(command=rebuilt, env=OTHER).expect(*LINE)
    case.mpirr("races", "record", env=OTHER)

    case.mpirr("extract", "record", "--rank", 1, "-o", "solo", env=OTHER).expect(*LINE)
    case.mpirr("replay", "solo", env=RECORDED).expect(SAME)
    case.mpirr("replay", "solo", env=OTHER, status=125).expect(*LINE)

    bare = {"MPIRR_DIR": "record", "LD_PRELOAD": case.libreplay}
    case.plain(env=bare | RECORDED)
    case.plain(env=bare | OTHER, status=125).expect(*LINE)
    case.plain(env=bare | OTHER | {"MPIRR_VERIFY": 0}).expect(*LINE)

    case.replay("--in-place", env=SPLIT).expect(SAME)
    case.replay("--in-place", env=OTHER, status=125).expect(*LINE)


def crash(case):
    status = case.record(env=RECORDED, status=None).status
    case.replay(env=RECORDED, status=status).expect("as far as both got, files not compared")
    case.replay(env=OTHER, status=status).expect(*LINE[1:])


def shared(case):
    recorded = case.record()
    log = case.dir / "log"
    assert log.read_text() == "01\n11\n00\n10\nyz"
    assert_races_differ(recorded, case.plain())
    assert log.read_text() == "11\n01\n10\n00\nyz"
    assert_faithful(recorded, case.replay("--outputs", "out").expect(SAME))
    assert (case.dir / "out/log").read_text() == "01\n11\n00\n10\nyz"


def gaps(case):
    """The two runs' heaps hold different rubbish. On one rank, Open MPI sieves only if asked."""
    case.env["OMPI_MCA_fcoll"] = "vulcan"
    expected = bytes(999).join([b"a", b"b", b"c", b"d"])
    case.record(env={"MALLOC_PERTURB_": "1"})
    assert (case.dir / "gaps").read_bytes() == expected
    case.replay("--outputs", "out", env={"MALLOC_PERTURB_": "2"})
    assert (case.dir / "out/gaps").read_bytes() == expected
