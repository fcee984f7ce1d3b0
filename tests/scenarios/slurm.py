"""Jobs under Slurm. Each scenario has one bed, and does several things on it."""

import re
import shutil
import signal

from harness import SOURCE, Skip, processes
from harness.cluster import Cluster, shell

from .debug import REPLAY_TIMING, SEGFAULT, batch
from .replay import assert_same

SRUN = ["srun", "--nodes=2", "--ntasks=3", "--distribution=cyclic", "--kill-on-bad-exit"]


def assert_whole(case, dir, outcome, first_failed=None):
    assert case.mpirr("check", dir, "--json").json["unsealed_ranks"] == 0
    assert not (case.dir / dir / "live").exists()
    info = case.info(dir)
    assert (info["outcome"], info["first_failed"]) == (outcome, first_failed), info
    return info


def await_waiting(job, cluster):
    """Until the guilty rank of endings.c has heard from the others."""
    processes.wait_until(lambda: "about to fail" in job.said.get(1, []), "the ranks")
    processes.wait_until(lambda: len(cluster.find("agent", "--sweep")) == 2, "the sweepers")


def crash(case):
    """Both ways of recording, with tails that only their nodes can see."""
    program = [case.compile(), "segfault"]
    with Cluster(case, slurm=True) as cluster:
        tails = ["--tail-dir", cluster.local / "tails"]
        outer = cluster.mpirr("record", "-o", "outer", *tails, "--", *SRUN, *program, status=None)
        outer.expect(rf"mpirr: rank 1 .*SIGSEGV.*{SEGFAULT}")
        assert "INCOMPLETE" not in outer.stderr
        cluster.await_empty_queue()
        inner = cluster.run([*SRUN, case.tool, "record", *tails, *program], status=None)
        cluster.await_empty_queue()
        assert not list(cluster.dir.glob("disks/*/tails/*"))
        for dir, recorded in ("outer", outer), ("mpirr-2.0", inner):
            assert assert_whole(case, dir, "failed", 1)["hosts"] == {"node1": [0, 2], "node2": [1]}
            replayed = cluster.mpirr("replay", dir, status=None, **REPLAY_TIMING)
            assert_same(recorded, replayed.expect("as recorded, rank 1 .*SIGSEGV"))

        # This is job 3 only if those replays submitted none. Hydra's variable is not for srun.
        there = cluster.mpirr("replay", "outer", "--", *SRUN, "sh", "-c",
                              f'[ "$SLURM_JOB_ID" = 3 ] && exec {shell(*program)}',
                              status=outer.status, env={"HYDRA_IFACE": "lo"}, **REPLAY_TIMING)
        assert_same(outer, there.expect("as recorded, rank 1 .*SIGSEGV"))


def one_node(case):
    """Whatever srun is told to pass on. The record does not say that it used other hosts."""
    program = case.compile()
    with Cluster(case, slurm=True) as cluster:
        cluster.env["UCX_TLS"] = "self,sm"
        needed = ["/usr/bin/env",
                  *(f"{name}={value}" for name, value in (case.env | cluster.env).items()
                    if name.startswith(("OMPI_", "UCX_", "HWLOC_")))]
        (case.dir / "hidden").write_text(shell("srun", "--export", "NONE", *needed, program))
        cluster.submit("\n".join([
            "set -e",
            shell(case.tool, "record", "-o", "outer", "--", "srun", *needed, program),
            shell("srun", *needed, case.tool, "record", "-o", "inner", program),
            shell(case.tool, "record", "-o", "script", "--", "sh", "hidden"),
            "! " + shell("srun", *needed, case.tool, "record", "-o", "inner", program)]),
            "--nodes=1", "--export=SLURM_CONF,SLURM_MPI_TYPE,TMPDIR,PATH", "--output=log")
        cluster.await_empty_queue()
        assert "inner already exists" in (case.dir / "log").read_text()
        for dir in "outer", "inner", "script":
            assert assert_whole(case, dir, "finished")["hosts"] == {"node1": [0, 1, 2]}
            cluster.mpirr("replay", dir, env={"MPIRR_REAL_ENV": "TMPDIR"}).expect(
                "would submit a job", "3 ranks.* verified")


def cancelled(case):
    """Slurm may kill the command and the agents along with the job, as this does."""
    with Cluster(case, slurm=True) as cluster:
        program = [case.compile(), "deadlock"]
        command = ["record", "-o", "record", "--tail-dir", cluster.local / "tails", "--", *SRUN,
                   *program]
        job = cluster.submit(shell(case.tool, *command))
        await_waiting(job, cluster)
        processes.wait_until(lambda: cluster.mpirr("info", "record", "--json").json["cycle"],
                             "info to see the deadlock from login")
        cluster.run(["sleep", "3"])  # a job that is killed has hung if it was idle for 2 s
        for pid in [*cluster.find("mpirr", "agent"), *cluster.find("mpirr", *command)]:
            processes.kill(pid)
        cluster.run(["scancel", job.stdout.strip()])
        cluster.await_empty_queue()
        assert_whole(case, "record", "hung")
        assert_same(job, cluster.mpirr("replay", "record", status=124, **REPLAY_TIMING))


def endings(case):
    """The step ends with mpirr, and a hang is found whichever way round the two are."""
    with Cluster(case, slurm=True) as cluster:
        program = [case.compile(), "deadlock"]
        for dir in "killed", "interrupted":
            job = cluster.start([case.tool, "record", "-o", dir, "--", *SRUN, *program])
            await_waiting(job, cluster)
            command = next(processes.children(job.pid)).pid
            processes.kill(command, signal.SIGKILL if dir == "killed" else signal.SIGINT)
            if dir == "interrupted":
                job.wait_until(lambda: "srun: interrupt" in job.stderr, "srun's remark")
                cluster.run(["sleep", "1.2"])
                processes.kill(command, signal.SIGINT)
            job.wait(None)
            cluster.await_empty_queue()
            assert not cluster.find(*program)
            assert case.mpirr("check", dir, "--json").json["unsealed_ranks"] == 0
            assert case.info(dir)["first_failed"] is None

        cluster.run([*SRUN, case.tool, "record", "-o", "hung", "--hang-timeout", "1", *program],
                    status=None).expect("no rank has made progress")
        cluster.await_empty_queue()
        assert assert_whole(case, "hung", "hung")["cycle"]


def batch_script(case):
    """The script of docs/clusters.md on LAMMPS and on a crash. Each is replayed in the job and on
    login, the crash under gdb."""
    if not shutil.which("lmp"):
        raise Skip("LAMMPS is not installed")
    shutil.copy(SOURCE / "tests/programs/in.melt", case.dir)
    crashing = shell(case.compile(), "segfault")
    in_gdb = batch("continue", "bt", "output &rank", "mpirr restart", "continue", "print rank",
                   "output &rank")
    srun = shell("srun", *SRUN[3:])
    with Cluster(case, slurm=True) as cluster:
        tails = shell("--tail-dir", cluster.local / "tails")
        cluster.submit(f"""
            mpirr record -o melt {tails} -- {srun} lmp -in in.melt >recorded
            mpirr replay melt --outputs there -- {srun} lmp -in in.melt >replayed 2>verdict
            mpirr record -o crash {tails} -- {srun} {crashing}
            mkdir gates
            export STEER_DIR=$PWD/gates MPIRR_REAL=$PWD/gates STEER_TIMING=1 STEER_PATIENCE=10
            mpirr debug crash {shell("--command", f"{srun} {crashing}", "--", *in_gdb)} >gdb 2>&1
            """)
        cluster.await_empty_queue()
        assert len(assert_whole(case, "melt", "finished")["hosts"]) == 2
        here = cluster.mpirr("replay", "melt", "--outputs", "here").expect("verified")
        assert "verified" in (case.dir / "verdict").read_text()
        assert "Loop time" in here.stdout
        assert here.stdout == (case.dir / "recorded").read_text() == \
            (case.dir / "replayed").read_text()
        assert (case.dir / "melt.restart").read_bytes() == \
            (case.dir / "here/melt.restart").read_bytes() == \
            (case.dir / "there/melt.restart").read_bytes()

        assert assert_whole(case, "crash", "failed", 1)["hosts"]["node2"] == [1]
        on_login = cluster.mpirr("debug", "crash", "--", *in_gdb, **REPLAY_TIMING)
        for said in on_login.stdout, (case.dir / "gdb").read_text():
            assert re.search(rf"#0 .*{SEGFAULT}(?s:.*)SIGSEGV(?s:.*)\$1 = 1", said), said
            before, after = re.findall(r"0x\w+ <rank>", said)
            assert before == after and "from remote target" not in said, said
