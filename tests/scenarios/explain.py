"""mpirr races, messages and diff, and the trace behind them."""

import os
import re
import shutil

from harness import Skip, compiler
from harness.case import PATIENCE

TRACING = "replaying .* to trace it"


def lines(case, mark):
    """The lines of the test's program that end in a comment of this one word."""
    return [number for comment in (f"/* {mark} */\n", f"! {mark}\n")
            for number in compiler.lines_with(case.entry.program, comment)]


def line(case, mark):
    (number,) = lines(case, mark)
    return number


def ask(case, *words, status=0, timing=1):
    """By default under the timing that would reverse the recorded races."""
    return case.mpirr(*words, status=status, timing=timing, patience=PATIENCE)


def assert_says(job, case, mark, text):
    name = re.escape(case.entry.program)
    job.expect(rf"(?m)^\S*{name}:{line(case, mark)}: {text}", stream="stdout")


def races(case):
    case.record()
    text = ask(case, "races", "record", status=1).expect(TRACING)
    assert_says(text, case, "raced", r"warning: MPI_Recv in race could .* 1 time on rank 0$")
    assert_says(text, case, "raced", r"note: .* matched rank 1 .* could have matched rank 2")
    assert_says(text, case, "one", "note: MPI_Send in race sent the match 1 time")
    assert_says(text, case, "two", "note: MPI_Send in race sent a rival 1 time, from rank 2")

    again = ask(case, "races", "record/", "--json", status=1)
    assert not again.remarks
    (race,) = again.json["races"]
    assert (race["line"], race["count"], race["ranks"]) == (line(case, "raced"), 1, [0])
    assert [send["line"] for send in race["sends"]] == [line(case, "two"), line(case, "one")]
    event = case.dump("--rank", "0")[race["example"]["receive"]["event"]]
    assert (event["event"], event["call"]) == ("receive", "MPI_Recv")


def ordered(case):
    case.record()
    found = ask(case, "races", "record", "--json", status=1).json
    assert sorted(race["line"] for race in found["races"]) == lines(case, "races")
    assert found["race_count"] == len(lines(case, "races"))


def fortran(case):
    case.record()
    (race,) = ask(case, "races", "record", "--json", status=1).json["races"]
    assert race["file"].endswith("explained.F90") and race["line"] == line(case, "take")
    assert [send["line"] for send in race["sends"]] == [line(case, "give")]


def assert_ranked(case):
    found = ask(case, "races", "record", "--json", status=1).json
    assert [(race["line"], race["before_failure"]) for race in found["races"]] == [
        (line(case, "raced"), 1), (line(case, "aside"), 0)]


def crash(case):
    case.record(status=None)
    assert_ranked(case)
    assert_says(ask(case, "races", "record", status=1), case, "crash", "error: rank 0 crashed")


def corrupt(case):
    case.record(status=None)
    found = ask(case, "races", "record", "--json", status=1).json
    assert found["first_failed"] == 0 and found["races"][0]["before_failure"] == 1


def hang(case):
    case.record("--hang-timeout", "2", status=124)
    assert_ranked(case)
    text = ask(case, "messages", "record", status=1)
    assert_says(text, case, "stuck", "warning: .* 1 receive never matched, on rank 0, from rank 1")
    assert_says(text, case, "unheard", "warning: MPI_Ssend .* 1 message never received")


def unheralded(case):
    case.record(status=None)
    found = ask(case, "races", "record", "--json", status=1).json
    assert (found["race_count"], found["message_count"]) == (1, 2)
    assert "yet to send" in ask(case, "races", "record", status=1).stdout


def choice(case):
    case.record(dir="good")
    found = ask(case, "races", "good", "--json").json
    assert found["races"] == [] and not found["one_sided"]
    assert "one-sided" not in ask(case, "races", "good").stdout
    assert [(call["line"], call["count"]) for call in found["completion_order"]] == [
        (line(case, "choice"), 1)]

    case.record(dir="bad", timing=1)
    found = ask(case, "diff", "good", "bad", "--json", status=1).json
    first = found["first_completion"]
    assert found["first_match"] is None and first["line"] == line(case, "choice")
    assert [first[run]["message"]["sender"] for run in ("good", "bad")] == [1, 2]


def one_sided(case):
    """The ranks race for a counter, by MPI_Fetch_and_op."""
    case.record()
    ask(case, "races", "record").expect("no races", "one-sided calls, whose order is not searched",
                                        stream="stdout")
    found = ask(case, "races", "record", "--json").json
    assert found["one_sided"] and not found["failed_polls"]


def arrivals(case):
    case.record()
    for _ in range(3):
        found = ask(case, "messages", "record", "--all", "--json", "--retrace").expect(TRACING).json
        assert [(item["send"]["receiver"], item["send"]["line"], item["unexpected"])
                for item in found["messages"]] == [
                    (rank, line(case, "early"), True) for rank in (1, 2, 3)]
        assert found["counts"]["unexpected"] == found["counts"]["delivered"] == 3
    text = ask(case, "messages", "record", "--all", "--rank", "2").stdout
    assert re.findall(r"to rank (\d).*; unexpected", text) == ["2"]
    assert ask(case, "races", "record").stdout.startswith("no races")


def loose(case):
    case.record(status=None)
    found = ask(case, "messages", "record", "--json", status=1).json
    assert found["counts"] == {"messages": 3, "unexpected": 2, "delivered": 1,
                               "mismatched": 1, "unreceived": 1, "unmatched": 1, "cancelled": 1,
                               "orphaned": 0, "unfinished": 0}
    first = {group["kind"]: group["first"] for group in found["groups"]}
    assert first["delivered"]["short"] and not first["delivered"]["unexpected"]
    assert first["unreceived"]["send"]["line"] == line(case, "unreceived")
    assert first["unmatched"]["receive"]["line"] == line(case, "unmatched")
    assert first["cancelled"]["receive"]["line"] == line(case, "cancelled")
    cramped = first["mismatched"]
    assert (cramped["send"]["line"], cramped["send"]["bytes"]) == (line(case, "large"), 16)
    assert (cramped["receive"]["line"], cramped["room"]) == (line(case, "cramped"), 8)


def diff(case):
    case.record(dir="good")
    case.record(dir="bad", timing=1)
    same = ask(case, "diff", "good", "good")
    assert (same.stdout, same.remarks) == ("", [])

    text = ask(case, "diff", "good", "bad", status=1)
    assert_says(text, case, "raced", "warning: the first match that differs: .* on rank 0")
    assert_says(text, case, "one", "note: in good, .* from rank 1 to rank 0")
    assert_says(text, case, "two", "note: in bad, .* from rank 2 to rank 0")
    assert_says(text, case, "answer", "warning: rank 0 made 2 sends, 2 to another destination")
    found = ask(case, "diff", "bad", "good", "--json", status=1).json
    assert (found["first_match"]["rank"], found["match_count"]) == (0, 4)
    (sends,) = found["sends"]
    assert [sends[run]["first"]["receiver"] for run in ("good", "bad")] == [2, 1]

    ask(case, "diff", "good", "absent", status=2)
    ask(case, "diff", "good", status=2).expect("too few arguments")
    case.record(dir="small", command=case.command("polls", ranks=2))
    ask(case, "diff", "good", "small", status=2).expect("of 4 ranks, with small, of 2")


def polls(case):
    for timing in (0, 1):
        case.record(dir=f"run-{timing}", timing=timing)
        ask(case, "races", f"run-{timing}", timing=timing).expect(
            "no races", "a poll that failed might have succeeded", stream="stdout")
    assert ask(case, "races", "run-0", "--json").json["failed_polls"]
    found = ask(case, "diff", "run-0", "run-1", "--json", status=1).json
    assert found["timing_only"] and found["polls"] == [0]
    assert [found[run]["failed_polls"] for run in ("good", "bad")] == [3, 4]


def kept(case):
    """A trace is used for as long as it is whole and the record's own."""
    program = shutil.copy(case.compile(), case.dir / "a program")
    command = case.command(program=program)
    case.record(command=command)
    case.record(command=command, dir="other", timing=1)
    wanted = ask(case, "races", "record", status=1).stdout
    trace = case.dir / "record/trace"

    shutil.copytree(trace, case.dir / "other/trace")
    assert ask(case, "races", "other", status=1).expect("of another record").stdout != wanted

    (case.dir / "record/trace-draft-litter").mkdir()
    (trace / "rank-1.trace").write_bytes((trace / "rank-1.trace").read_bytes()[:-1])
    assert ask(case, "races", "record", status=1).expect("is damaged", TRACING).stdout == wanted
    assert list(trace.parent.glob("trace*")) == [trace]

    ask(case, "races", "record", "--retrace", "--", *case.command("arrivals"),
        status=125).expect("left the record", "has no trace")
    assert list(trace.parent.glob("trace*")) == [trace]

    program.unlink()
    trace.parent.rename(case.dir / "moved away")
    assert ask(case, "races", "moved away", status=1).stdout == wanted


def read_only(case):
    case.record()
    record = case.dir / "record"
    record.chmod(0o555)
    try:
        # Root ignores permissions for as long as it has the capability to.
        powerless = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
        if case.run([*powerless, "test", "!", "-w", record], status=None).status != 0:
            raise Skip("cannot make a folder read-only")
        (case.dir / "tmp").mkdir()
        job = case.run([*powerless, case.tool, "races", record], status=1,
                       env={"TMPDIR": case.dir / "tmp"}).expect("will not be kept")
    finally:
        record.chmod(0o755)
    assert_says(job, case, "raced", "warning")
    assert not list(case.dir.glob("tmp/mpirr-trace*")) and not list(record.glob("trace*"))


def accounted(case):
    """Every receive that the record has is paired with a send of the same size."""
    case.record()
    counts = ask(case, "messages", "record", "--json", status=None).json["counts"]
    received = sum(rank["receives"] for rank in case.info()["ranks"])
    assert counts["delivered"] + counts["mismatched"] == received > 0
    assert counts["orphaned"] == 0


def synthetic(case):
    """The generator's patterns, whose races can be counted in advance."""
    if not (case.build / "bench/traces").exists():
        raise Skip("bench/traces is not built; `make check` builds it")
    for pattern, count in ("farm", 1500 - 1), ("ring", 0), ("halo", 0), ("pipeline", 0):
        case.run([case.build / "bench/traces", pattern, "11", "3000", pattern])
        found = case.mpirr("races", pattern, "--json", status=1 if count else 0).json
        assert found["race_count"] == count


def long_trace(case):
    """Each command gets 60 bytes a message, and a little more to start with."""
    count = 500000
    case.run([case.build / "bench/traces", "exchange", "11", str(count), "long"])
    limited = ["prlimit", f"--data={60 * count + (4 << 20)}", case.tool]
    found = case.run([*limited, "races", "long", "--json"], status=1).json
    assert found["message_count"] >= count and found["race_count"] > count / 2
    case.run([*limited, "messages", "long"])


def too_long(case):
    """A run past a limit is refused, and is neither replayed nor called damaged."""
    for name, ranks, calls, events, excess in (
            ("fits", 4, 2**30 - 1, 2**31 - 1, None),
            ("rank", 1, 2**30, 1, "2^30 or more calls on one rank"),
            ("run", 8, 2**29, 1, "2^32 or more calls;"),
            ("events", 1, 2, 2**31, "or more events on one rank")):
        case.run([case.build / "tests/analysis/oversized", *map(str, (ranks, calls, events)),
                  name])
        job = case.mpirr("races", name, status=125 if excess else 0)
        if excess:
            assert f"{name} is too long to analyse" in job.stderr and excess in job.stderr
            assert len(job.stderr.splitlines()) == 1
