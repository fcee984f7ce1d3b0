"""A replay gets the recorded values of rdtsc and rdtscp."""

import platform
import shutil

from harness import Skip

from .debug import batch
from .format import read_cycles
from .replay import assert_faithful, assert_races_differ, assert_same, lines


def need_x86():
    if platform.machine() != "x86_64":
        raise Skip("rdtsc is an instruction of x86-64")


def record(case, *options, **settings):
    need_x86()
    return case.record(*options, **settings)


def extract(case, **settings):
    recorded = record(case, **settings)
    case.mpirr("extract", "record", "--rank", 0, "-o", "solo")
    return recorded


def shapes(case):
    """The program checks its registers, and that data which looks like a site is unchanged."""
    need_x86()
    command = case.command("all", case.compile("cycles_plugin.c", "-shared", "-fPIC"))
    recorded = record(case, command=command)
    assert not any("cycle counter" in remark for remark in recorded.remarks)
    assert case.info()["unpatched"] == {}
    assert_races_differ(recorded, case.plain(command))
    assert_faithful(recorded, case.replay())


def second_reader(case):
    record(case)
    events = case.dump("--event", "clock")
    counts = [event["cycles"] for event in events if event["call"] == "rdtsc"]
    assert counts and list(read_cycles(case.dir / "record/rank-0.mpirr")) == counts


def crash(case):
    recorded = record(case, status=None)
    events = case.dump("--event", "clock")
    counts = [event["cycles"] for event in events if event["call"] == "rdtsc"]
    assert f"0: race before_main {counts[0]}" in lines(recorded)
    assert lines(recorded)[-1] == f"0: race before_relative() {(counts[-2] + 7) % 2**32}"
    assert_same(recorded, case.replay(status=recorded.status))


def off(case):
    recorded = record(case, "--no-clocks")
    replayed = case.replay()
    assert_races_differ(recorded, replayed)
    assert not any("cycle" in remark or "rdtsc" in remark for remark in replayed.remarks)


def extra(case):
    recorded = record(case)
    replayed = case.replay(env={"STEER_EXTRA": "1"})
    replayed.expect("rank 0 reads rdtsc more often than it did")
    assert_same(recorded, replayed)


def unpatchable(case):
    recorded = record(case)
    assert sum("at 2 places that cannot be patched" in remark for remark in recorded.remarks) == 1
    assert case.info()["unpatched"] == {str(case.compile()): 2}
    case.mpirr("info", "record").expect("cycle counter is not recorded at 2", stream="stdout")
    replayed = case.replay()
    replayed.expect("may differ, because some reads of the cycle counter were not recorded")
    assert_same(recorded, replayed)


def breakpoints(case):
    """`moved` is in the middle of a jump. A breakpoint that comes first keeps a site unpatched."""
    recorded = extract(case)
    late = batch("break *moved", "break *at_branch_target", "continue", "continue", "continue")
    session = case.mpirr("debug", "record", "--", *late)
    session.expect("Breakpoint .* in at_branch_target", stream="stdout")
    assert_same(recorded, session)
    early = batch("break *first_in_function", "ignore $bpnum 9", "run")
    case.mpirr("debug", "solo", "--", *early).expect("gets the real cycle counter at 1 place")


def reverse(case):
    recorded = extract(case, status=None)
    count = [line for line in lines(recorded) if "first_in_function" in line][-1].split()[-1]
    commands = batch("break abort", "continue", "break *first_in_function+9", "reverse-continue",
                     "print $rax")
    session = case.mpirr("debug", "solo", "--reverse", "--from", 3, "--", *commands)
    session.expect(rf"\$1 = {count}", stream="stdout")


def valgrind(case):
    if not shutil.which("valgrind"):
        raise Skip("valgrind is not installed")
    recorded = extract(case)
    command = ["valgrind", "-q", case.compile()]
    replayed = case.replay(dir="solo", command=command)
    assert_same(recorded, replayed)
    assert "Invalid" not in replayed.stderr and "uninit" not in replayed.stderr
