"""What surrounds a record: its folder, its input, how it describes itself, and other tools."""

import random
import re
import shutil

from harness.folders import contents
from .replay import assert_faithful, assert_same


def described(case):
    recorded = case.record(env={"UCX_LOG_LEVEL": "error", "UNRELATED_SETTING": "private"})
    notes = case.run(["readelf", "--notes", case.compile()]).stdout
    text = case.mpirr("info", "record", "--json").stdout
    for fact in (re.search(r"Build ID: (\w+)", notes)[1], case.compile(), case.dir, "UCX_LOG_LEVEL",
                 case.mpi.tool("mpiexec"), "MPICH" if case.mpi.family == "mpich" else "Open MPI"):
        assert str(fact) in text, f"info lacks {fact}"
    assert "UNRELATED_SETTING" not in text
    info = case.info()
    assert (info["outcome"], len(info["ranks"])) == ("finished", case.ranks)
    assert sorted(path.name for path in (case.dir / "record").glob("rank-*")) == \
        [f"rank-{rank}.mpirr" for rank in range(case.ranks)]
    order = [item["source"] for item in case.dump(event="receive")]
    assert recorded.said[0] == [f"race once: {order[0]} {order[1]}"]
    case.mpirr("check", "record")


def moved(case):
    """With awkward names throughout, and replayed from another folder."""
    home = case.dir / "a folder's: \"name\""
    home.mkdir()
    shutil.copy(case.compile(), home / "my program")
    command = case.command("two words", "$HOME;*", "é'", program="./my program")
    recorded = case.record(command=command, dir="my record/", cwd=home)
    assert "argument: $HOME;*" in recorded.said[0]
    (home / "my record").rename(case.dir / "moved here")
    before = contents(case.dir / "moved here")
    assert_faithful(recorded, case.replay(dir="moved here/"))
    assert contents(case.dir / "moved here") == before, "replaying changed the record"


def never_overwritten(case):
    recorded = case.record()
    before = contents(case.dir / "record")
    again = case.record(status=125).expect("record")
    assert not again.said, "the job ran"
    bare = case.plain(env={"LD_PRELOAD": case.librecord, "MPIRR_DIR": "record"}, status=None)
    bare.expect(r"mpirr: .*record")
    assert contents(case.dir / "record") == before

    # Without -o, each record gets a new name, and the latest is replayed.
    home = case.dir / "defaults"
    home.mkdir()
    case.mpirr("record", "--", *case.command(), cwd=home, timing=1)
    case.mpirr("record", "--", *case.command(), cwd=home)
    assert len({path.resolve() for path in home.rglob("rank-0.mpirr")}) == 2
    assert_same(recorded, case.mpirr("replay", cwd=home, timing=1, patience=10))


def standard_input(case, through):
    data = random.Random(1).randbytes(50000)
    (case.dir / "input").write_bytes(data)
    recorded = case.record(stdin=data if through == "pipe" else case.dir / "input")
    assert any(line.startswith(f"input: {len(data)} bytes") for line in recorded.said[0])
    (case.dir / "input").unlink()
    assert_faithful(recorded, case.replay())


def installed(case):
    """The installed command finds its libraries, which also work as bare preloads: here one goes
    around the launcher, and the other around each rank."""
    case.run(["make", "-C", case.build, "install", f"DESTDIR={case.dir}/root"])
    tool, = case.dir.glob("root/**/bin/mpirr")
    libraries, = (path.parent for path in case.dir.glob("root/**/mpirr/librecord.so"))
    settings = {"MPIRR_DIR": case.dir / "record"}
    recorded = case.plain(timing=0, env=settings | {"LD_PRELOAD": libraries / "librecord.so"})
    bare = case.command(wrapper=["env", f"LD_PRELOAD={libraries}/libreplay.so"])
    assert_same(recorded, case.plain(bare, patience=10, env=settings))
    case.tool = tool
    assert_faithful(recorded, case.replay(command=case.command()))


def stacked(case):
    """A PMPI tool works whether it is preloaded or linked in."""
    case.env["LD_PRELOAD"] = case.compile("profiler.c", "-shared", "-fPIC")
    recorded = case.record().expect("profiler: 2 wildcard receives", stream="stdout")
    del case.env["LD_PRELOAD"]
    linked = case.compile("simple.c", case.compile("profiler.c", "-c"))
    replayed = case.replay(command=case.command(program=linked))
    assert_same(recorded, replayed.expect("profiler: 2 wildcard receives", stream="stdout"))


def warned(case):
    """Three ranks make the call twice each, and there is one warning."""
    name = "MPI_Win_allocate_shared"
    recorded = case.record()
    assert recorded.stderr.count(name) == 1, recorded.stderr
    case.mpirr("info", "record").expect(name, stream="stdout")
    assert_same(recorded, case.replay().expect(name))


def unrecorded(case):
    (case.dir / "static.c").write_text("int MPI_Init() { return 0; } int main() { MPI_Init(); }")
    case.run(["gcc", "-static", "static.c", "-o", "built"])
    case.record(command=case.command(program="./built"), dir="one", status=125).expect("static")
    case.record(command=case.command(wrapper=["env", "-u", "LD_PRELOAD"]), dir="two",
                status=125).expect("LD_PRELOAD")


def bounded(case):
    """The program makes 400,000 more receives, with new tags, after it first measures."""
    limit = 1500  # kB, which is under 4 bytes a receive
    assert int(case.record().stdout) < limit
    assert int(case.replay().stdout) < limit
