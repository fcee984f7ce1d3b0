"""Records that are copied, moved or half written, and jobs that are stopped or interrupted."""

import os
import re
import shutil
import signal
import time
from pathlib import Path

from harness import processes
from .damage import small_disk

from .replay import assert_same

# Of a sender in paced.c: MPI_Init, the MPI_Alltoall of steer.c, ten sends and two barriers.
CALLS_TO_SECOND_BARRIER = 14


def assert_damaged(case, record, problem):
    checked = case.mpirr("check", record, status=1).expect(problem, stream="stdout")
    assert "intact" not in checked.stdout
    assert not case.replay(dir=record, status=125).expect(problem).said


def record_bare(case, dir):
    """No command seals the tails."""
    return case.plain(timing=0, status=None, env={"LD_PRELOAD": case.librecord, "MPIRR_DIR": dir})


def await_round(job, number):
    job.wait_until((job.folder / f"done.{number}").exists, f"round {number}")


def go_on(job, *numbers):
    for number in numbers:
        (job.folder / f"go.{number}").touch()


def missing_job(case):
    for name, stdin in ("piped", b"some input"), ("empty", None):
        case.record(dir=name, stdin=stdin)
        (case.dir / name / "job").unlink()
        assert_damaged(case, name, f"{name}/job is missing")
    if not case.sanitizer_flags:
        record_bare(case, "bare")
        case.mpirr("check", "bare")


def half_tail(case):
    record_bare(case, "record")
    case.mpirr("check", "record")
    tail = case.dir / "record/rank-0.tail"
    whole = tail.read_bytes()
    for size in 0, 4096, 16384, len(whole) // 2, len(whole) - 4096:
        tail.write_bytes(whole[:size])
        assert_damaged(case, "record", "rank-0.tail is cut short")
        os.truncate(tail, len(whole))
        assert_damaged(case, "record", "rank-0.tail is corrupt")


def stale_tail(case):
    """The tail of the rank that is killed is put back to how it was in the middle of the run."""
    job = case.start(case.command(), env={"LD_PRELOAD": case.librecord, "MPIRR_DIR": "record"})
    await_round(job, 1)
    tail = case.dir / f"record/rank-{case.ranks - 1}.tail"
    old = tail.read_bytes()
    os.kill(job.rank_pid(case.ranks - 1), signal.SIGTERM)
    job.wait(None)
    case.mpirr("check", "record")
    fresh = tail.read_bytes()
    tail.write_bytes(old)
    assert_damaged(case, "record", f"{tail.name} is stale")
    case.mpirr("gather", "record", status=125)
    assert tail.exists(), "a stale tail was sealed"
    tail.write_bytes(fresh)
    case.mpirr("gather", "record")
    assert {path.suffix for path in (case.dir / "record").glob("rank-*")} == {".mpirr"}

    # Under the command, the rank must not be said to have vanished where its old tail stops.
    script = f'"$@"; status=$?; cp old "$MPIRR_DIR/{tail.name}"; exit $status'
    job = case.start_record(command=["sh", "-c", script, "sh", *case.command()], dir="watched")
    await_round(job, 1)
    shutil.copy(case.dir / "watched" / tail.name, case.dir / "old")
    os.kill(job.rank_pid(case.ranks - 1), signal.SIGTERM)
    assert "vanished" not in job.wait(None).expect("INCOMPLETE", "is stale").stderr


def live_copy(case):
    job = case.start_record()
    for number in 1, 2, 3:
        await_round(job, number)
        shutil.copytree(case.dir / "record", case.dir / f"round-{number}")
        go_on(job, number)
    job.wait()
    case.mpirr("check", "round-2")
    # A sender's files are older than the receiver's, or the other way round.
    for name, old, problem in ("sender", 1, "rank 1"), ("receiver", 0, "rank 0 has not reached"):
        shutil.copytree(case.dir / "round-3", case.dir / name)
        for path in (case.dir / "round-1").glob(f"rank-{old}.*"):
            shutil.copy(path, case.dir / name)
        assert_damaged(case, name, f"do not fit together.*{problem}")
    partial = case.start([case.tool, "replay", "sender", "--partial"])
    go_on(partial, 1, 2, 3)
    partial.wait(125).expect("the usable part of the record ends here")
    assert "cycle" not in partial.stderr and partial.said[0] == job.said[0][:len(partial.said[0])]


def moved_record(case):
    recorded = case.record(env={"TRAFFIC_COMMAND": "mv record elsewhere"})
    recorded.expect("record has been moved to .*elsewhere", "recorded 3 ranks in .*elsewhere")
    assert len(case.dump(dir="elsewhere", event="receive")) == 10
    assert case.info("elsewhere")["exit_status"] == 0


def no_room(case):
    private, mount = small_disk(case, "6m")
    on_disk = [*private, f'{mount} && "$@"', "sh"]
    on_full_disk = [*private, f'{mount} && cat /dev/zero >disk/ballast; "$@"', "sh"]
    record = [case.tool, "record", "--no-files", "-o", "disk/record", "--"]

    (case.dir / "input").write_bytes(bytes(7 << 20))
    job = case.run([*on_disk, *record, "sh", "-c", '"$@" </dev/null', "sh", *case.command()],
                   stdin=case.dir / "input")
    assert job.expect("STANDARD INPUT STOPPED", "recorded 3 ranks").said[0]

    fill = ["sh", "-c", 'cat /dev/zero >disk/ballast; "$@"', "sh"]
    job = case.run([*on_disk, *record, *fill, *case.command()], status=125)
    assert job.expect("RANK 0 IS NOT RECORDED", "nothing was recorded").said[0]

    case.record()
    case.run([*on_full_disk, case.tool, "gather", "record", "-o", "disk/copy"],
             status=125).expect("gathered 0 of 3")


def stopped_rank(case):
    """Rank 1 is stopped inside MPI_Barrier, and the others then wait for it."""
    job = case.start_record("--hang-timeout", 1)
    await_round(job, 1)
    job.wait_until(lambda: case.info()["ranks"][1]["calls"] >= CALLS_TO_SECOND_BARRIER, "rank 1")
    os.kill(job.rank_pid(1), signal.SIGSTOP)
    go_on(job, 1, 2)
    job.wait_until(lambda: "rank 1 is stopped" in job.stderr, "the remark")
    time.sleep(2)
    os.kill(job.rank_pid(1), signal.SIGCONT)
    job.wait()
    replayed = case.start([case.tool, "replay", "record"])
    go_on(replayed, 1, 2)
    assert_same(job, replayed.wait())


def shared_files(job, ranks):
    maps = "".join(Path(f"/proc/{job.rank_pid(rank)}/maps").read_text() for rank in range(ranks))
    return [Path(path) for path in re.findall(r"(/dev/shm/\S+)$", maps, re.MULTILINE)]


def leftovers(case):
    recorded = case.start_record()
    go_on(recorded, 1, 2)
    recorded.wait()
    temporary = case.dir / "tmp"
    temporary.mkdir()
    extract = ["extract", "record", "-r", 0]
    for words, number in [(["replay", "record"], signal.SIGINT), (extract, signal.SIGINT),
                          (["replay", "record", "--in-place"], signal.SIGKILL),
                          (extract, signal.SIGKILL)]:
        job = case.start([case.tool, *words], env={"TMPDIR": temporary})
        await_round(job, 1)
        segments = shared_files(job, case.ranks)
        assert segments or case.mpi.family == "mpich"
        time.sleep(1)  # mpirr looks for the segments once it has seen a rank start
        os.killpg(job.pid, number)
        assert "keep to the record" not in job.wait(128 + number).stderr
        processes.wait_until(lambda: not processes.alive(), "every process to end")
        # All jobs of a user share Open MPI 4's top folder.
        made = set(temporary.rglob("*")) - set(temporary.glob("ompi.*.*"))
        left = [path for path in [*segments, *made, *case.dir.glob(".mpirr-*")] if path.exists()]
        assert not left, f"{words[0]} after {number.name}"
