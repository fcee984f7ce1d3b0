"""A replay says what the recorded run said, under a timing that makes a plain run differ."""

import difflib
import re


def lines(job):
    return [f"{rank}: {line}" for rank, said in job.said.items() for line in said]


def assert_same(recorded, replayed):
    assert lines(recorded), "the program said nothing"
    difference = list(difflib.unified_diff(lines(recorded), lines(replayed), "recorded",
                                           "replayed", n=1, lineterm=""))
    assert not difference, "\n".join(difference[:40])


def assert_faithful(recorded, replayed):
    """The same lines, and from mpirr nothing but the one that says what was verified."""
    assert_same(recorded, replayed)
    assert len(replayed.remarks) == 1 and "\n" not in replayed.remarks[0], replayed.remarks


def assert_races_differ(recorded, plain):
    """Each race must come out differently, or replaying it would prove nothing. Any other line
    must be the same, since recording changes nothing that a program can see."""
    assert len(lines(recorded)) == len(lines(plain)), (lines(recorded), lines(plain))
    races = 0
    for one, other in zip(lines(recorded), lines(plain)):
        kind = re.match(r"\d+: (race |varies )?", one)[1]
        races += kind == "race "
        assert kind == "varies " or (one != other) == bool(kind), \
            f"recorded {one!r}, and a plain run under the other timing {other!r}"
    assert races, "the program has no race"


def faithful(case):
    """With no plain run as a control."""
    assert_faithful(case.record(), case.replay())


def forced(case, options=""):
    recorded = case.record(*options.split())
    assert not any("not reproduced" in remark for remark in recorded.remarks), recorded.remarks
    assert_races_differ(recorded, case.plain())
    assert_faithful(recorded, case.replay())


def opposite(case):
    """Two messages share a source, a tag and a communicator, and the second is seen first."""
    forced(case)
    case.record(dir="other", timing=1)
    for record, order in ("record", [1, 0]), ("other", [0, 1]):
        seen = [(item["rank"], item["source"], item["comm"], item["bytes"], item["message_id"])
                for item in case.dump(dir=record, event="receive") if item["tag"] == 7]
        assert seen == [(0, 1, "world", 4, message_id) for message_id in order], seen


def printed(case, varies="digest"):
    """For load.c, which cannot be steered. As a control, some plain run must print another value
    for `varies`. In a load without a race, only the seconds can differ."""
    def values(job):
        return dict(re.findall(r"^(digest|seconds) (.*)", job.stdout + job.stderr, re.MULTILINE))

    recorded = case.record()
    assert values(recorded).keys() == {"digest", "seconds"}
    assert any(values(case.plain())[varies] != values(recorded)[varies] for _ in range(20)), \
        f"every plain run printed the recorded {varies}"
    replayed = case.replay()
    assert (replayed.stdout, values(replayed)) == (recorded.stdout, values(recorded))


def record_two(case, *options):
    """Two records that differ, by their output: one replay could agree by chance, but not both."""
    outputs = {}
    for attempt in range(20):
        outputs[case.record(*options, dir=f"record-{attempt}").stdout] = f"record-{attempt}"
        if len(outputs) == 2:
            break
    assert len(outputs) == 2, "every run printed the same"
    return outputs


def distinct(case):
    for output, record in record_two(case).items():
        assert case.replay(dir=record).stdout == output
