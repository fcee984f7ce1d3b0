"""Jobs on three hosts, under MPI's own launcher."""

import os
import shutil
import sys

from harness import processes
from harness.cluster import Cluster, shell

from .debug import REPLAY_TIMING, SEGFAULT, batch, debug
from .replay import assert_same
from .solo import assert_said_alone, run_alone


def crash(case):
    """Rank 1 crashes on node1, where its tail is. The job is then replayed there in every way."""
    with Cluster(case) as cluster:
        command = [*cluster.launcher(), case.compile(), "segfault"]
        recorded = cluster.mpirr("record", "-o", "record", "--tail-dir", cluster.local / "tails",
                                 "--", *command, status=None, patience=10**6)
        recorded.expect(rf"mpirr: rank 1 .*SIGSEGV.*{SEGFAULT}")
        assert "INCOMPLETE" not in recorded.stderr
        assert case.mpirr("check", "record", "--json").json["unsealed_ranks"] == 0
        assert case.info()["hosts"] == {"login": [0], "node1": [1], "node2": [2]}

        there = cluster.mpirr("replay", "record", "--", *command, status=recorded.status,
                              **REPLAY_TIMING)
        assert_same(recorded, there)
        cluster.mpirr("replay", "record", "--", *command[:-1], "exit", status=125,
                      **REPLAY_TIMING).expect("rank 1 left the record")
        cluster.mpirr("extract", "record", "-o", "solo", "--", *command, **REPLAY_TIMING)
        races = cluster.mpirr("races", "record", "--json", "--", *command, status=None,
                              **REPLAY_TIMING)
        assert not list(cluster.dir.glob("disks/*/tails/*"))

    here = case.replay(status=recorded.status).expect("other hosts; using .* localhost -n 3")
    assert_same(recorded, here)
    assert here.remarks[-1] == there.remarks[-1]
    assert_said_alone(recorded, run_alone(case, status=139), 1)
    shutil.rmtree(case.dir / "record/trace")
    assert case.mpirr("races", "record", "--json", status=races.status,
                      **REPLAY_TIMING).json == races.json


def hang(case):
    """The ranks that wait for each other are on different hosts."""
    with Cluster(case) as cluster:
        command = [*cluster.launcher(), case.compile(), "deadlock"]
        recorded = cluster.mpirr("record", "-o", "record", "--hang-timeout", "1", "--tail-dir",
                                 cluster.local / "tails", "--", *command, status=124,
                                 patience=10**6)
        info = case.info()
        assert info["outcome"] == "hung" and sorted(info["cycle"]) == [0, 1]
        assert [rank["ending"] for rank in info["ranks"]] == ["killed"] * 3
        assert_same(recorded, cluster.mpirr("replay", "record", "--", *command, status=124,
                                            **REPLAY_TIMING))
        cluster.mpirr("debug", "record", "--rank", "1", "--command", shell(*command), "--",
                      *batch("continue", "print rank"), **REPLAY_TIMING).expect(
            "Rank 1 hung here", r"\$1 = 1", stream="stdout")


def busy(case):
    """One rank that works outside MPI, on any host, keeps the job from counting as hung."""
    with Cluster(case) as cluster:
        job = cluster.start([case.tool, "record", "-o", "record", "--hang-timeout", "0.5", "--",
                             *cluster.launcher(), case.compile(), "asleep"], patience=10**6)
        job.wait_until(lambda: "about to fail" in job.said.get(1, []), "the ranks")
        contact = case.dir / "record/live/contact"
        job.wait_until(contact.exists, "an agent")
        assert contact.stat().st_mode & 0o077 == 0
        cluster.run(["sleep", "2"])
        info = cluster.mpirr("info", "record", "--json").json
        assert info["outcome"] == "running" and all(rank["calls"] for rank in info["ranks"])
        processes.kill(cluster.find(case.compile(), "asleep", host="node1")[0])
        job.wait(None)
    assert (case.info()["outcome"], case.info()["first_failed"]) == ("killed", 1)


def hunt(case):
    with Cluster(case) as cluster:
        found = cluster.mpirr("hunt", "-o", "record", "--seed", "1", "--json", "--runs", "30",
                              "--narrow", "0", "--", *cluster.launcher(), case.compile(),
                              status=1, patience=10**6).json["failure"]
    assert found["outcome"] == "failed" and found["confirmed"], found
    assert len(case.info()["hosts"]) == 3


def files(case):
    """What one host writes in a replay, another reads, and the real file stays as it is."""
    script = f"""if [ $(hostname) = node1 ]; then echo $0 >note.new; mv note.new note; fi
                 until [ -e note ] && [ $(cat note) = $0 ]; do sleep 0.05; done
                 exec {shell(case.compile())}"""
    with Cluster(case) as cluster:
        command = [*cluster.launcher(), "sh", "-c", script]
        recorded = cluster.mpirr("record", "-o", "record", "--", *command, "old", patience=10**6)
        replayed = cluster.mpirr("replay", "record", "--no-verify", "--outputs", "outputs", "--",
                                 *command, "new", **REPLAY_TIMING).expect("3 ranks.* verified")
        assert_same(recorded, replayed)
        assert (case.dir / "note").read_text() == "old\n"
        assert (case.dir / "outputs/note").read_text() == "new\n"
        assert not list(case.dir.glob("record/mpirr-*"))
        cluster.mpirr("replay", "record", "--", *command, "new", status=125,
                      env={"MPIRR_INTERFACE": "lo"}, **REPLAY_TIMING).expect(
            "node. cannot reach the mpirr command")


def scattered(case, copy):
    """The record's folder is on each host's own disk, and is put together afterwards."""
    with Cluster(case) as cluster:
        piece = cluster.local / "new/record"
        recorded = cluster.mpirr("record", "-o", piece, "--", *cluster.launcher(), case.compile(),
                                 "segfault", status=None).expect("mpirr gather")
        for _ in range(2 if copy == "gather" else 0):
            cluster.run([*cluster.launcher(), case.tool, "gather", piece, "-o", "record"])
        for disk in cluster.dir.glob("disks/*/new/record") if copy == "by-hand" else []:
            shutil.copytree(disk, case.dir / "record", dirs_exist_ok=True)
    assert case.mpirr("check", "record", "--json").json["unsealed_ranks"] == 0
    assert (case.info()["outcome"], case.info()["first_failed"]) == ("failed", 1)
    assert_same(recorded, case.replay(status=recorded.status))
    debug(case, "continue", "bt").expect(SEGFAULT, stream="stdout")


# Stands in for `apptainer exec [--cleanenv] [--pid [--bind=A:B]] IMAGE COMMAND...`. The first
# process of a pid namespace ignores signals, so the command is the second, as it is there. The
# image is a libm of its own, or a folder with one. The real --cleanenv drops the launcher's
# variables too, unless they are passed by name.
APPTAINER = """#!/usr/bin/env -S -u LD_PRELOAD {python}
import os, sys
options = [word for word in sys.argv[2:5] if word.startswith("--")]
command = sys.argv[3 + len(options):]
kept = {{name: value for name, value in os.environ.items()
        if "--cleanenv" not in options or not name.startswith(("MPIRR_", "ASAN_"))}}
kept |= {{name.removeprefix("APPTAINERENV_"): value for name, value in os.environ.items()
         if name.startswith("APPTAINERENV_")}}
image = sys.argv[2 + len(options)]
binds = "".join("mount --bind %s %s; " % tuple(word[7:].split(":"))
                for word in options if word.startswith("--bind="))
if "--pid" in options:
    command = ["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c",
               binds + 'mount --bind "$0" {libm} && "$@"; exit',
               image + "{libm}" * os.path.isdir(image), *command]
os.execvpe(command[0], command, kept)
"""


def mock_apptainer(case):
    """Returns it, and the library that its image replaces."""
    apptainer = case.dir / "apptainer"
    libm = os.path.realpath(case.run(["cc", "-print-file-name=libm.so.6"]).stdout.strip())
    apptainer.write_text(APPTAINER.format(python=sys.executable, libm=libm))
    apptainer.chmod(0o755)
    return apptainer, libm


def container(case):
    """Each rank has pids of its own, and none of mpirr's variables but those that are asked for."""
    apptainer, libm = mock_apptainer(case)
    image = shutil.copy(libm, case.dir / "image.sif")
    with Cluster(case) as cluster:
        command = [*cluster.launcher(["login", "login", "node1"]), apptainer, "exec", "--cleanenv",
                   "--pid", "image.sif", case.compile(), "deadlock"]
        recorded = cluster.mpirr("record", "-o", "record", "--hang-timeout", "1", "--", *command,
                                 status=124)
        info = case.info()
        assert info["ranks"][0]["pid"] == info["ranks"][1]["pid"]
        assert [rank["ending"] for rank in info["ranks"]] == ["killed"] * 3
        given = cluster.mpirr("replay", "record", "--", *command, status=124, **REPLAY_TIMING)
        here = cluster.mpirr("replay", "record", status=124, **REPLAY_TIMING)
        for replayed in given, here.expect("using .*apptainer exec .*image.sif"):
            assert_same(recorded, replayed)
            assert "The run used" not in replayed.stderr
        bare = [*cluster.launcher(["login"] * 3), case.compile(), "deadlock"]
        cluster.mpirr("replay", "record", "--", *bare, status=124, **REPLAY_TIMING).expect(
            r"used \S*libm.so.6, which has been written again")
        image.touch()
        cluster.mpirr("replay", "record", status=124, **REPLAY_TIMING).expect(
            r"used \S*image.sif, which has been written again")

        around = [apptainer, "exec", "image.sif", *cluster.launcher(), case.compile(), "deadlock"]
        cluster.mpirr("record", "-o", "around", "--hang-timeout", "1", "--", *around, status=124)
        here = cluster.mpirr("replay", "around", status=124, **REPLAY_TIMING)
        here.expect(r"using \S+ -hosts localhost -n 3 \S+/endings deadlock")


def container_software(case):
    """One library is in an image that is a folder, and one is bound from the host."""
    apptainer, libm = mock_apptainer(case)
    inside, outside = case.dir / f"image{libm}", case.dir / "lib/libextra.so"
    for path in inside, outside:
        path.parent.mkdir(parents=True)
    shutil.copy(libm, inside)
    case.run(["cc", "-shared", "-xc", "/dev/null", "-o", outside])
    program = case.compile("endings.c", f"-L{outside.parent}", "-Wl,--no-as-needed", "-lextra",
                           "-Wl,-rpath,/mnt")
    with Cluster(case) as cluster:
        command = [*cluster.launcher(["login"] * 3), apptainer, "exec", "--pid", "--bind=lib:/mnt/",
                   "image", program, "deadlock"]
        recorded = cluster.mpirr("record", "-o", "record", "--hang-timeout", "1", "--", *command,
                                 status=124)
        same = cluster.mpirr("replay", "record", status=124, **REPLAY_TIMING)
        assert_same(recorded, same)
        assert "The run used" not in same.stderr
        inside.touch()
        outside.unlink()
        cluster.mpirr("replay", "record", status=125, **REPLAY_TIMING).expect(
            f"used {libm}, which has been written again", f"used {outside}, which is gone")
        shutil.rmtree(case.dir / "image")
        cluster.mpirr("replay", "record", status=125, **REPLAY_TIMING).expect(
            "image, which is gone")


def gather_refusals(case):
    case.record()
    case.record(dir="other")
    before = (case.dir / "other/rank-0.mpirr").read_bytes()
    case.mpirr("gather", "record", "-o", "other", status=125).expect("holds another record")
    assert (case.dir / "other/rank-0.mpirr").read_bytes() == before
    case.mpirr("gather", "record", "-o", "record/job/x", status=125).expect("cannot create")

    case.mpirr("gather", "record", "-o", "a/whole copy/").expect("gathered 3 of 3")
    (case.dir / "record/rank-1.mpirr").write_bytes(
        (case.dir / "record/rank-1.mpirr").read_bytes()[:-1])
    case.mpirr("gather", "record", "-o", "a/whole copy", status=125).expect("cut short")
    case.mpirr("check", "a/whole copy")


def several_programs(case):
    """Without a recorded command, each rank still gets its own arguments."""
    command = [*case.command("first", ranks=1), ":", "-n", 2, case.compile(), "the rest"]
    recorded = case.plain(command, timing=0,
                          env={"LD_PRELOAD": case.librecord, "MPIRR_DIR": "record"})
    replayed = case.replay().expect(r"-n 1 \S+ first : .*-n 2 \S+ 'the rest'")
    assert_same(recorded, replayed)
