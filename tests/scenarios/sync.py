"""Threads pass locks and waits in the recorded order, or the replay says where they do not."""

import os
import shutil
import signal

from .clocks import python_command
from .replay import assert_faithful, assert_races_differ, assert_same, forced, lines
from .solo import extract, run_alone


def everything(case):
    """With the whole job, and then alone."""
    recorded = case.record()
    assert_races_differ(recorded, case.plain())
    replayed = case.replay()
    assert_faithful(recorded, replayed)
    assert replayed.stdout == recorded.stdout
    extract(case, "--rank", "0")
    shutil.rmtree(case.dir / "record")
    alone = run_alone(case)
    assert_faithful(recorded, alone)
    assert alone.stdout == recorded.stdout


def plugin(case):
    """The process starts without a C++ library."""
    library = case.compile("locks.cpp", "-shared", "-fPIC")
    command = case.command(library)
    recorded = case.record(command=command)
    assert_races_differ(recorded, case.plain(command))
    assert_faithful(recorded, case.replay())


def python(case):
    """The races cannot be gated. As a control, each must go another way in some plain run."""
    command = python_command(case, "locks.py")
    recorded = case.record(command=command)
    same = set(recorded.stdout.splitlines())
    assert len(same) == 7
    for _ in range(20):
        if same:
            same &= set(case.plain(command).stdout.splitlines())
    assert not same, f"every plain run printed {same}"
    replayed = case.replay()
    assert replayed.stdout == recorded.stdout and len(replayed.remarks) == 1, replayed.remarks


def daemon(case):
    """Python ends such a thread when it next wants the interpreter's lock."""
    command = python_command(case, "daemon.py")
    for attempt in range(3):
        recorded = case.record(command=command, dir=f"record-{attempt}")
        assert case.replay(dir=f"record-{attempt}").stdout == recorded.stdout
    assert recorded.stdout != case.plain(command).stdout
    case.mpirr("extract", "record-2", "--rank", "0", "-o", "alone")
    assert case.replay(dir="alone").stdout == recorded.stdout


def polled(case):
    """No rank of it is run alone, since an extract cannot follow the race at rank 0's load."""
    forced(case)


def described(case):
    case.record()
    info = case.info()
    steps = case.dump("--event", "step")
    assert info["threads"] and info["steps"] == 160 and info["logged_steps"] == len(steps) > 0
    for step in steps:
        assert step["kind"] == "mutex" and 1 <= step["position"] <= 40, step
        assert "value" in step or step["after_thread"] not in ("main", step["thread"]), step
    assert not case.dump(event="step")
    case.mpirr("info", "record").expect("160 steps", "locks and schedules", stream="stdout")


def private(case):
    """Nothing is logged while a lock stays with one thread."""
    recorded = case.record()
    info = case.info()
    assert (info["steps"], info["logged_steps"]) == (160000, 0)
    assert_faithful(recorded, case.replay())


def turned_off(case):
    recorded = case.record("--no-threads")
    info = case.info()
    assert not info["threads"] and info["steps"] == 0
    replayed = case.replay(status=None, patience=None)
    assert lines(replayed) != lines(recorded) and "recorded order" not in replayed.stderr


def rebuilt(case):
    """More print statements leave the order at locks as it was."""
    recorded = case.record()
    other = case.compile(case.entry.program, "-DREBUILT")
    replayed = case.replay(command=case.command(program=other), status=None)
    assert_same(recorded, replayed)
    assert "one more line" in replayed.stderr and "recorded order" not in replayed.stderr


def crash(case):
    """The record ends in the tail, and one that is sealed or packed says the same."""
    recorded = case.record(status=None)
    assert recorded.status not in (0, 125)
    assert_races_differ(recorded, case.plain(status=None))
    replayed = case.replay(status=recorded.status)
    assert_same(recorded, replayed)
    assert "recorded order" not in replayed.stderr


def tail(case):
    """Under the bare preload nobody seals the tail."""
    settings = ["env", "MPIRR_DIR=record", f"LD_PRELOAD={case.librecord}"]
    recorded = case.run(case.command(wrapper=settings), status=None, env={"LOCKS_KILL": "1"})
    path = case.dir / "record/rank-0.tail"
    whole = path.read_bytes()
    steps = case.dump("--event", "step")
    assert lines(recorded) and steps
    for damaged in whole[:-1], whole[:-8] + bytes(8):
        path.write_bytes(damaged)
        case.mpirr("check", "record", status=1).expect("rank-0.tail", stream="stdout")
    path.write_bytes(whole)
    case.mpirr("pack", "record", "-o", "record.pack")
    assert case.dump("--event", "step", dir="record.pack") == steps
    case.mpirr("gather", "record")
    assert not path.exists() and case.dump("--event", "step") == steps


def kills(case):
    """What a rank had said when it was killed, its replay says too."""
    for attempt in range(int(os.environ.get("MPIRR_TEST_KILLS", "1"))):
        record = f"record-{attempt}"
        recording = case.start_record(dir=record)
        pid = recording.rank_pid(0)
        recording.wait_until(lambda: len(lines(recording)) > 20 + 37 * attempt % 500, "some lines")
        os.kill(pid, signal.SIGKILL)
        recorded = recording.wait(None)
        replayed = case.replay(dir=record, status=recorded.status)
        assert "recorded order" not in replayed.stderr
        assert lines(replayed)[:len(lines(recorded))] == lines(recorded)
        assert len(lines(replayed)) <= len(lines(recorded)) + 1


def deadlock(case):
    assert sum("has both" in line for line in lines(case.plain())) == 2
    recording = case.start_record()
    pid = recording.rank_pid(0)
    recording.wait_until(lambda: len(lines(recording)) == 2, "both threads to have a lock")
    os.kill(pid, signal.SIGKILL)
    recorded = recording.wait(None)
    replayed = case.replay(status=recorded.status)
    assert sorted(lines(replayed)) == sorted(lines(recorded))
    assert "recorded order" not in replayed.stderr


def departs(case, function, words):
    case.record()
    replayed = case.replay(status=125).expect(
        rf"rank 0: the threads have left their recorded order, in {function} \(locks.c:\d+\)",
        words, "threads left their recorded order")
    assert lines(replayed)


def python_unchanged(case):
    """With debugging allocators, which notice a block that is not theirs."""
    *launcher, program = python_command(case, "objects.py")
    command = [*launcher, "-X", "dev", program]
    recorded = case.record(command=command)
    assert recorded.stdout == case.plain(command).stdout and recorded.stdout.count("True") >= 3


def listening(case):
    """Threads that have waited for descriptors need no data race to leave their order."""
    case.record()
    job = case.replay(status=125).expect("waited for pipes, sockets or children")
    assert "A data race between threads is likely" not in job.stderr


def departs_quietly(case, status):
    """The calls, the output and the ending are as recorded, so only the order gives the status."""
    status = int(status)
    case.record(status=status)
    case.mpirr("extract", "record", "-o", "solo", "--rank", "0", timing=0)
    case.replay(status=status, timing=0)
    said = "threads left their recorded order", "order of threads is not the", "data race"
    case.replay(status=125).expect(*said)
    run_alone(case, status=125).expect(*said)
    case.replay("--no-verify", status=status).expect(said[0])
    bare = ["env", "MPIRR_DIR=record", f"LD_PRELOAD={case.libreplay}"]
    case.run(case.command(wrapper=bare), status=125, timing=1).expect("left their recorded order")


def asleep(case):
    """Threads that wait for their turns are asleep, as the thread whose turn it is can see."""
    recorded = case.record()
    assert_races_differ(recorded, case.plain())
    replayed = case.replay()
    assert_faithful(recorded, replayed)
    assert "all others are asleep" in replayed.stderr


def sanitized(case):
    """ThreadSanitizer forgets a thread as it ends. What it says of MPI's own locks is left out."""
    case.env["TSAN_OPTIONS"] = "report_bugs=0"
    forced(case)
