"""What a replay does with the buffers of sends."""

import re
from pathlib import Path

from harness import compiler
from .replay import assert_faithful, assert_same


def place_of(comment):
    number, = compiler.lines_with("buffers.c", f"/* {comment} */")
    return rf"\(\S*buffers\.c:{number}\)"


def record_way(case, way):
    return case.record(command=case.command("change", *way.split(":")), dir=way.replace(":", "-"))


def changed(case, ways, verb="changed"):
    for way in ways.split(","):
        record_way(case, way)
        start = "persistent start" if way.startswith("persistent") else "plain start"
        case.replay(dir=way.replace(":", "-"), status=125).expect(
            f"rank 0 {verb} the buffer of a send to rank 1, tag 5",
            rf"started +by MPI_(Isend|Start) .*{place_of(start)}",
            rf"completed +by MPI_Wait .*{place_of('completion')}", "results may differ")


def legal(case, ways):
    for way in ways.split(","):
        assert_faithful(record_way(case, way), case.replay(dir=way.replace(":", "-")))


def overrun(case):
    recorded = case.record("--verify", status=None).expect("SIGABRT")
    assert recorded.said[0] == ["survived"]
    assert_same(recorded, case.replay(status=recorded.status).expect("as recorded.*SIGABRT"))


def bounded(case, mib):
    """The receiver is late in the replay alone, while 600 MiB are to be sent."""
    recorded = case.record()
    job = case.start([case.tool, "replay", "record"], timing=1)
    status = Path(f"/proc/{job.rank_pid(0)}/status")
    peaks = []

    def look():
        try:
            peaks.extend(map(int, re.findall(r"VmHWM:\s*(\d+)", status.read_text())))
        except OSError:
            pass
        return job.ended()

    job.wait_until(look, "the end")
    assert_faithful(recorded, job.wait())
    assert len(peaks) > 1 and max(peaks) < int(mib) << 10, max(peaks)
