"""Other layouts of hosts, GPU buffers, debug information, and test runners."""

import http.server
import platform
import shutil
import sys
import threading

from harness import Skip

from .debug import batch
from .replay import assert_same, lines
from .solo import assert_said_alone, extract, run_alone

# Under these, MPI combines terms in another order. MPICH takes odd and even ranks for two hosts.
OTHER_ORDER = {"mpich": ["MPIR_CVAR_ODD_EVEN_CLIQUES=1"],
               "openmpi": ["OMPI_MCA_coll_tuned_use_dynamic_rules=1",
                           "OMPI_MCA_coll_tuned_allreduce_algorithm=basic_linear"]}
TWO_HOSTS = ["MPI_LOCALNRANKS=2", "OMPI_COMM_WORLD_LOCAL_SIZE=2", "OMPI_COMM_WORLD_LOCAL_RANK=0"]


def record_elsewhere(case, *options, hosts=TWO_HOSTS, **settings):
    """A wrapper gives the settings, so that a replay does not bring them back."""
    command = case.command(wrapper=["env", *OTHER_ORDER[case.mpi.family], *hosts])
    return case.record(*options, command=command, status=None, **settings)


def replay_here(case, *options, **settings):
    return case.replay(*options, command=case.command(), **settings)


def relaid(case):
    recorded = record_elsewhere(case)
    assert (recorded.status != 0) == ("crash" in case.arguments)
    assert not set(lines(recorded)) & set(lines(case.plain(status=None)))
    replayed = replay_here(case, status=None)
    assert_same(recorded, replayed)
    assert replayed.status != 125 and "reduction" not in replayed.stderr
    kept = {item["rank"] for item in case.dump(event="result") if "bytes" in item}
    assert kept == {0}


def one_host(case):
    """Large results are only checked, unless the option asks for all."""
    recorded = record_elsewhere(case, hosts=[])
    assert (case.dir / "record/rank-0.mpirr").stat().st_size < 8192
    replay_here(case, status=125).expect("Other bits than in the record came from MPI_Allreduce")
    record_elsewhere(case, "--reductions", hosts=[], dir="all")
    assert_same(recorded, replay_here(case, dir="all"))


def budget(case):
    """There is room for all results but the last, which no event checks before the crash."""
    recorded = record_elsewhere(case, "--reduction-budget", 2 * 8 * 32)
    assert sum(item.get("bytes", 0) for item in case.dump(event="result")) == 8 * 32
    replay_here(case, status=125).expect("rank 0 left the record", "--reduction-budget")
    same = case.replay(status=recorded.status)
    assert_same(recorded, same)


def device(case):
    if platform.machine() != "x86_64":
        raise Skip("the mock of a GPU is for x86-64")
    assert_same(case.record("--verify", dir="verified"), case.replay(dir="verified"))
    recorded = case.record(command=case.command(wrapper=["env", "MPI_LOCALNRANKS=1"]))
    assert_same(recorded, case.replay())
    extract(case, "--rank", "1")
    assert_said_alone(recorded, run_alone(case), 1)


def debuginfod(case):
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1",
               "DEBUGINFOD_CACHE_PATH": case.dir / "cache"}
        try:
            echo = ["sh", "-c", 'echo "$DEBUGINFOD_URLS"; exec "$@"', "sh"]
            recorded = case.record(command=case.command(wrapper=echo), env=env, status=None)
            assert env["DEBUGINFOD_URLS"] in recorded.stdout
            case.mpirr("info", "record", env=env).expect("main", stream="stdout")
            case.mpirr("debug", "record", "--", "-iex", "set debuginfod enabled on",
                       *batch("continue", "bt"), env=env).expect("SIGSEGV", stream="stdout")
            assert not asked
            case.mpirr("info", "record", env=env | {"MPIRR_DEBUGINFOD": 1}).expect(
                "asking debuginfod for the debug information of .*inlined")
            assert any("/buildid/" in path for path in asked)
        finally:
            server.shutdown()


def split_dwarf(case):
    case.record(status=None).expect(r"#0 +inner \(inlined.c:7\), inlined\n.*main \(inlined.c:14\)")


def attempt(case):
    return [str(word) for word in (case.tool, "record", "--keep", "failed", "-o", "kept/a test",
                                   "--", *case.command("fate"))]


def kept(case):
    return sorted(path.name for path in case.dir.glob("kept/a test/*"))


def under_ctest(case):
    """A test that has failed passes again, and the records of its failures stay."""
    if not shutil.which("ctest"):
        raise Skip("ctest is not installed")
    words = " ".join(f"[[{word}]]" for word in attempt(case))
    (case.dir / "CTestTestfile.cmake").write_text(f"add_test(flaky {words})\n")
    (case.dir / "fate").write_text("fails")
    case.run(["ctest", "--repeat", "until-pass:2"], status=8)
    (case.dir / "fate").write_text("passes")
    case.run(["ctest", "--repeat", "until-fail:2"])
    assert kept(case) == ["mpirr-1", "mpirr-2"]
    case.replay(dir="kept/a test/mpirr-2", status=7).expect("as recorded")


def under_pytest(case):
    (case.dir / "pytest.ini").write_text("[pytest]\n")
    (case.dir / "test_flaky.py").write_text(f"""
import pathlib, subprocess, pytest

@pytest.mark.parametrize("fate", ["passes", "fails", "passes again"])
def test_job(fate):
    pathlib.Path("fate").write_text(fate)
    subprocess.run({attempt(case)}, check=True)
""")
    case.run([sys.executable, "-m", "pytest", "-q"], status=1).expect(
        "1 failed, 2 passed", "next: mpirr replay 'kept/a test/mpirr-1'", stream="stdout")
    assert kept(case) == ["mpirr-1"]
    (case.dir / "fate").write_text("fails")
    case.mpirr("record", "--keep", "failed", "-o", "kept/a test", "--", "sh", "-c", '"$@" | cat',
               "sh", *case.command("fate"))
    assert kept(case) == ["mpirr-1", "mpirr-2"]
    case.mpirr("record", "--keep", "some", "--", "true", status=125).expect("'all' or 'failed'")
