"""A job on three hosts is recorded, gathered, and replayed on a fourth once they have gone."""

import shutil

from harness.case import PATIENCE
from harness.cluster import Cluster

from .debug import SEGFAULT, debug
from .replay import assert_same


def scattered(case, folder, tails="beside", copy="gather"):
    """`folder` is shared or local. A tail is beside its rank's file, or local."""
    crashes = "segfault" in case.arguments
    with Cluster(case, case.ranks, tcp=crashes) as cluster:
        piece = cluster.local / "new/record" if folder == "local" else case.dir / "record"
        options = ["--tail-dir", cluster.local / "new/tails"] if tails == "local" else []
        recorded = cluster.run("node1", [case.tool, "record", "-o", piece, *options, "--",
                                         *cluster.launcher(), case.compile(), *case.arguments],
                               status=None if crashes else 0)
        assert recorded.status != 125
        in_pieces = folder == "local" or (crashes and tails == "local")
        assert ("mpirr gather" in recorded.stderr) == in_pieces
        output = ["-o", "record"] if copy == "gather" else []
        for _ in range(2 if in_pieces else 0):
            cluster.run("node1", [*cluster.launcher(), case.tool, "gather", piece, *output])
        if folder == "shared" and not crashes:
            assert_same(recorded, cluster.run(
                "node1", [*cluster.launcher(), case.compile()], timing=1, patience=PATIENCE,
                env={"MPIRR_DIR": piece, "LD_PRELOAD": case.libreplay}))
        for name in cluster.addresses if copy == "by-hand" else []:
            shutil.copytree(cluster.disk(name) / "new/record", case.dir / "record",
                            dirs_exist_ok=True)
    assert not list(case.dir.glob("disks/*/new/tails/*" if in_pieces else "disks/**/*.tail"))
    shutil.rmtree(case.dir / "disks")

    assert case.mpirr("check", "record", "--json").json["unsealed_ranks"] == 0
    info = case.info()
    assert info["hosts"] == {"node1": [0], "node2": [1], "node3": [2]}
    assert (info["outcome"], info["first_failed"]) == \
        (("failed", 1) if crashes else ("finished", None))
    replayed = case.replay(status=recorded.status).expect("other hosts; using .* localhost -n 3")
    assert_same(recorded, replayed)
    if copy == "by-hand":
        debug(case, "continue", "bt").expect(SEGFAULT, stream="stdout")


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
