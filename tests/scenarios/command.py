"""The command line, and how mpirr looks after a job."""

import os
import re
from pathlib import Path

from harness import processes

from .format import CALLS, read_blocks

DOCS = Path(__file__).parents[2] / "docs/commands"


def usage(case):
    case.mpirr("--version").expect(r"^mpirr \d+\.\d+", stream="stdout")
    for words, remark in [
        (["recrod"], "did you mean 'record'"),
        (["record", "--verfy", "true"], "did you mean '--verify'"),
        (["record", "--hang-timeout", "soon", "true"], "seconds above 0, not 'soon'"),
        (["record", "-o"], "-o needs a value"),
        (["record"], "too few arguments"),
        (["record", "no-such-launcher"], "cannot run no-such-launcher"),
        (["replay", "one", "mpiexec"], "put -- before a command"),
        (["dump", "--event", "recieve"], "did you mean 'receive'"),
        (["dump", "--rank", "3-1"], "not '3-1'"),
        (["info"], "there is no record"),
    ]:
        case.mpirr(*words, status=125).expect(remark)
    case.mpirr("check", env={"MPIRR_VERFY": 1}, status=125).expect("did you mean MPIRR_VERIFY")
    assert not list(case.dir.glob("mpirr-*")), "a refused recording left its folder"


def subcommands(case):
    return re.findall(r"^  (\w+) ", case.mpirr("--help").stdout.split("Subcommands:")[1], re.M)


def manual(case):
    """Each subcommand has a page, which names each of its options."""
    names = subcommands(case)
    assert "record" in names
    for name in names:
        page = (DOCS / f"{name}.md").read_text()
        listed = case.mpirr(name, "--help").stdout.split("Options:")[1]
        for option in re.findall(r"^ +(?:-\w, )?(--[\w-]+)", listed, re.M):
            assert option == "--help" or option in page, f"{name}.md lacks {option}"


def latest(case):
    case.mpirr("record", *case.command())
    case.mpirr("record", *case.command())
    assert case.mpirr("info", "--json").json["record"] == "mpirr-2"
    case.record(dir="a b/")
    assert case.mpirr("info", "--json").json["record"] == "a b"
    case.mpirr("replay").expect("replayed a b: 2 ranks, .* 3 receives verified")

    (case.dir / "mpirr-1/job").write_bytes((case.dir / "mpirr-2/job").read_bytes())
    case.mpirr("check", "mpirr-1", status=1).expect("job is mixed up", stream="stdout")


def dump_filters(case):
    case.record()
    events = case.dump()
    receives = case.dump("--event", "receive")
    assert [(item["rank"], item["source"], item["message_id"], item["tag"], item["bytes"])
            for item in receives] == [(0, 1, number, 7, 4) for number in range(3)]
    chosen = case.dump("--rank", "1", "--from", "1", "--to", "2")
    assert len(chosen) == 2
    assert chosen == [item for item in events if item["rank"] == 1 and item["position"] in (1, 2)]
    case.mpirr("dump", "record", "--rank", "2", status=125).expect("has no rank 2")


def computing(case):
    """One rank waits for longer than the timeout, for another that is outside MPI."""
    case.record("--hang-timeout", "2.5")
    assert case.info()["outcome"] == "finished"


def still_running(case):
    job = case.start_record()

    def stuck():
        seen = case.mpirr("info", "record", "--json", status=None)
        return seen.status == 0 and seen.json["cycle"] and seen.json
    info = job.wait_until(stuck, "a deadlock")
    assert info["outcome"] == "running" and info["cycle"] == [0, 2]
    assert info["ranks"][0]["threads"][0]["waits_for"] == [
        {"kind": "receive", "call": "MPI_Recv", "comm": "world", "rank": 2, "tag": 7}]
    case.replay(status=125).expect("still being recorded")

    processes.kill(job.pid)
    job.wait(137)
    processes.wait_until(lambda: not processes.alive(), "the job to follow mpirr")
    assert case.mpirr("check", "record", "--json").json["unsealed_ranks"] == 3
    case.replay(status=137).expect("0 -> 2 -> 0", "3 receives verified")


def open_input(case):
    """A pipe that is never closed does not hold up the end, and a changed copy is found."""
    os.mkfifo(case.dir / "pipe")
    pipe = os.open(case.dir / "pipe", os.O_RDWR)
    os.write(pipe, b"some input\n")
    case.record(stdin=case.dir / "pipe")
    os.close(pipe)
    assert (case.dir / "record/stdin").read_text() == "some input\n"
    (case.dir / "record/stdin").write_text("more input\n")
    case.replay(status=125).expect("stdin is corrupt")


def script(case):
    """What a script leaves behind is ended, and its status must be the same in a replay."""
    text = 'echo "$LD_PRELOAD"; setsid sleep 1000 & "$@"; exit "$STATUS"'
    job = case.record(command=["sh", "-c", text, "sh", *case.command()], status=3,
                      env={"STATUS": 3, "LD_PRELOAD": "libm.so.6"})
    job.expect(r"^\S*/librecord.so:libm.so.6\n", stream="stdout")
    assert not processes.alive()
    case.replay(env={"STATUS": 3}, status=3)
    case.replay(env={"STATUS": 0}, status=125).expect("ended in another way", "status 3")


def partial(case):
    case.record()
    path = case.dir / "record/rank-0.mpirr"
    path.write_bytes(path.read_bytes()[:-1])
    report = case.mpirr("check", "record", "--json", status=1).json
    assert [(item["kind"], item["rank"], item["usable_receives"])
            for item in report["problems"]] == [("cut", 0, 3)]
    case.replay(status=125).expect("--partial")
    case.replay("--partial").expect("3 receives verified")

    calls = [kind for kind, _ in read_blocks(case.dir / "record/rank-1.mpirr")].index(CALLS)
    path = case.dir / "record/rank-1.mpirr"
    path.write_bytes(b"MPRR".join(path.read_bytes().split(b"MPRR")[:calls + 1]))
    case.replay("--partial", status=125).expect("usable part of the record ends", "0 receives")


def busy_thread(case):
    """The thread whose turn it is waits on a lock, but for one that is getting on."""
    case.record("--no-clocks")
    case.replay(env={"BUSY": 1}).expect("1 receive verified")


def clock_polling(case):
    """Neither failed polls nor clock reads are progress."""
    case.record("--hang-timeout", "1", status=124).expect("0 -> 1 -> 0")
    assert case.info()["clock_reads"] > 0
    case.replay(status=124).expect("MPI_Iprobe", "3 receives verified")
