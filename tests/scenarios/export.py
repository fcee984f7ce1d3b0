"""mpirr export, on tests/programs/timeline.c."""

import os
import shutil
from collections import Counter

from harness import compiler, timelines
from harness.folders import contents

ODD_PROGRAM = "a\"b' <img src=x onerror=hacked=1><!--<script>\\%s\u00e9"
ODD_FILE = "<img src=x onerror=hacked=1>.c"

# Each message by its size: sender, receiver, tag, and the calls at its ends.
MESSAGES = {
    11: (1, 0, 1, "MPI_Send", "MPI_Recv"),
    12: (2, 0, 1, "MPI_Send", "MPI_Recv"),
    21: (1, 2, 2, "MPI_Isend", "MPI_Wait"),
    22: (1, 2, 2, "MPI_Isend", "MPI_Wait"),
    23: (1, 2, 2, "MPI_Isend", "MPI_Recv"),
    31: (0, 1, 3, "MPI_Ssend", "MPI_Recv"),
    33: (2, 2, 3, "MPI_Sendrecv", "MPI_Sendrecv"),
    41: (0, 2, 4, "MPI_Send", "MPI_Recv"),
}
STREAMED = {1: (1, 0, 0, "MPI_Send", "MPI_Recv")}
LAST_MESSAGE = {52: (2, 0, 5, "MPI_Send", "MPI_Recv")}


def source_line(text):
    return f"timeline.c:{compiler.lines_with('timeline.c', text)[0]}"


def record_timeline(case, ending, stream=0, dir="record", flags=()):
    """Under a name that is awkward in JSON and HTML."""
    program = shutil.copy(case.compile("timeline.c", *flags), case.dir / ODD_PROGRAM)
    options = ["--hang-timeout", "1"] if ending == "hang" else []
    job = case.record(*options, command=case.command(ending, stream, program=program), status=None,
                      dir=dir)
    assert (job.status == 0) == (ending == "finish")


def formats(case):
    built = "define HAVE_OTF2" in (case.build / "config.h").read_text()
    return ["perfetto", "clog2", *(["otf2"] if built else [])]


def export(case, format, path, *options, **settings):
    return case.mpirr("export", "record", "--format", format, "-o", path, *options, **settings)


def read_all(case, *options):
    """Each format's timeline. They must agree, to the nanosecond."""
    readers = {"perfetto": timelines.read_perfetto, "clog2": timelines.read_clog2,
               "otf2": lambda folder: timelines.read_otf2(case, folder)}
    read = {}
    for format in formats(case):
        export(case, format, f"my {format}", *options)
        read[format] = readers[format](case.dir / f"my {format}")
        assert read[format].shape() == read["perfetto"].shape(), format
    return read


def check_arrows(timeline, expected, stream):
    begun = {(state.rank, state.start): state.name for state in timeline.states}
    ended = {(state.rank, state.end): state.name for state in timeline.states}
    assert Counter(arrow.bytes for arrow in timeline.arrows) == +Counter(
        dict.fromkeys(expected, 1) | {1: stream})
    for arrow in timeline.arrows:
        assert arrow.start < arrow.end
        assert (*arrow[:3], begun[arrow.sender, arrow.start],
                ended[arrow.receiver, arrow.end]) == (expected | STREAMED)[arrow.bytes]
    first, second, third = sorted(arrow for arrow in timeline.arrows if arrow.tag == 2)
    assert first.start < second.start < third.start and third.end < second.end < first.end


def whole(case, ending, stream=0):
    record_timeline(case, ending, stream)
    read = read_all(case)
    timeline = read["perfetto"]
    check_arrows(timeline, MESSAGES | ({} if ending == "finish" else LAST_MESSAGE), int(stream))
    for before, after in zip(timeline.states, timeline.states[1:]):
        assert before.rank < after.rank or before.start < before.end < after.start
    assert (1, "MPI_Iprobe (failed polls)") in {(s.rank, s.name) for s in timeline.states}

    won = next(arrow for arrow in timeline.arrows if arrow.bytes == 11)
    last = {state.rank: state.end for state in timeline.states}
    failed = {"finish": [], "crash": [0], "hang": [0, 1, 2]}[ending]
    assert [mark for mark in timeline.marks if mark.name != "never received"] == [
        (0, won.end, "race"), *((rank, last[rank], "failure") for rank in failed)]
    assert [mark.rank for mark in timeline.marks if mark.name == "never received"] == (
        [2] if failed else [])

    for format, timeline in read.items():
        assert any(place.endswith(source_line("MPI_ANY_SOURCE")) for place in timeline.places)
        assert any("rank 2" in text for text in timeline.texts)
        assert not failed or any(ODD_FILE[-20:] in place for place in timeline.places), format
    if "otf2" in read:
        assert sorted(read["otf2"].collectives) == [
            (rank, *part) for rank in range(3)
            for part in (("ALLTOALL", None), ("BARRIER", None), ("BCAST", 2))]


def filtered(case):
    record_timeline(case, "crash", 5)
    everything = read_all(case)["perfetto"]
    duration = max(state.end for state in everything.states)
    ends = {arrow.bytes: arrow.end for arrow in everything.arrows}

    def check(options, ranks=(0, 1, 2), first=0, last=duration):
        read = read_all(case, *options)
        states = [state for state in everything.states
                  if state.rank in ranks and state.end >= first and state.start <= last]
        edges = {(state.rank, time) for state in states for time in (state.start, state.end)}
        arrows = [arrow for arrow in everything.arrows
                  if {(arrow.sender, arrow.start), (arrow.receiver, arrow.end)} <= edges]
        marks = [mark for mark in everything.marks if (mark.rank, mark.time) in edges]
        assert 0 < len(states) < len(everything.states)
        assert read["perfetto"].shape() == (sorted(states), sorted(arrows), sorted(marks))
        assert "otf2" not in read or len(read["otf2"].collectives) % 3 == 0

    check(["--rank", "1-2"], ranks=(1, 2))
    check(["-r", "2", "-r", "0"], ranks=(0, 2))
    check(["--until", ends[22] / 1e9], last=ends[22])
    check(["--from", (ends[23] - duration) / 1e9], first=ends[23])
    check(["--from", ends[12] / 1e9, "--until", ends[41] / 1e9, "--rank", "0"], ranks=[0],
          first=ends[12], last=ends[41])

    for options, complaint in [
            (["--rank", "3"], "rank 3"), (["--rank", "0-99999999999999999999"], "rank"),
            (["--rank", "2-1"], "ranks such as"), (["--rank", "0,"], "ranks such as"),
            (["--from", "soon"], "number of seconds"), (["--from", "2", "--until", "1"], "later"),
            (["--from", "1e30"], "no call lies")]:
        export(case, "perfetto", "refused", *options, status=125).expect(complaint)
    export(case, "perfeto", "refused", status=125).expect("did you mean 'perfetto'")
    assert not (case.dir / "refused").exists()


def overwriting(case):
    record_timeline(case, "finish", 200)
    out = case.dir / "out"
    (out / "folder").mkdir(parents=True)
    (out / "folder/traces.def").write_text("mine")
    (out / "notes").write_text("mine")
    (out / "dangling").symlink_to("nowhere")
    os.mkfifo(out / "pipe")
    commands = {format: ["export", "record", "--format", format] for format in formats(case)}
    commands["report"] = ["report", "record"]
    for name, command in commands.items():
        (out / name).mkdir() if name == "otf2" else (out / name).touch()
        case.mpirr(*command, "-o", out / name, "--rank", "2").expect(f"wrote .*{name}")

    before = contents(out)
    for name, command in commands.items():
        for other in {"folder", "notes", "dangling", "pipe", *commands} - {name}:
            case.mpirr(*command, "-o", out / other, status=125).expect("exists and is not")
        case.mpirr(*command, "-o", out / "missing/new", status=125).expect("No such file")
        # As on a full disk, the writing fails part of the way through.
        for path in out / name, out / "new":
            case.run(["sh", "-c", 'ulimit -f 8 && exec "$@"', "sh", case.tool, *command,
                      "-o", path], status=125).expect("cannot write .*large")
    assert contents(out) == before

    for name, command in commands.items():
        case.mpirr(*command, "-o", out / name)
        if name == "otf2":
            case.mpirr(*command, "-o", f"{out}/otf2/")
            (out / "otf2/traces/mine").touch()
            case.mpirr(*command, "-o", out / name, status=125).expect("exists and is not")
        else:
            piped = case.mpirr(*command, "-o", "-").folder / "stdout"
            assert piped.read_bytes() == (out / name).read_bytes() != before[name]
    assert not list(out.glob(".*"))
