"""mpirr debug: in gdb's batch mode, on a terminal, and with a debugger that the user starts."""

import os
import re
import shlex
import signal

from harness.case import PATIENCE
from harness.terminal import Terminal

from .endings import place

SEGFAULT = place("write_to_nowhere", "/* the segfault */")
REPLAY_TIMING = {"timing": 1, "patience": PATIENCE}
THEN = r"(?s:.*)"


def batch(*commands):
    return ["-nx", "-batch", *(word for command in commands for word in ("-ex", command))]


def debug(case, *commands, options=()):
    return case.mpirr("debug", "record", *options, "--", *batch(*commands), **REPLAY_TIMING)


class Gdb(Terminal):
    def __init__(self, case, *arguments, rank=""):
        super().__init__(case, [case.tool, "debug", *arguments, "--", "-nx"], **REPLAY_TIMING)
        self.expect(rf"Debugging rank {rank}(?s:.*)\(gdb\) ")

    def say(self, line, *answers, end="\n"):
        self.type(line + end)
        self.expect(THEN.join([*answers, r"\(gdb\) "]))

    def quit(self):
        self.type("quit\ny\n")
        self.job.wait()


def crash(case):
    case.record(status=None)
    debug(case, "mpirr where", "continue", "bt").expect(
        "Rank 1 of 3 is before call 1", "SIGSEGV", rf"#0 .*{SEGFAULT}", stream="stdout")


def stripped(case):
    case.record(command=case.command(program=case.compile("endings.c", "-s")), status=None)
    debug(case, "continue", "mpirr stacks").expect(r"(?m)^ranks? [-\d, ]+\?\?$", stream="stdout")


def abort(case):
    case.record(status=42)
    debug(case, "continue").expect("Rank 1 called MPI_Abort with code 42",
                                   place("fail", "WORLD, 42"), stream="stdout")


def hang(case):
    case.record("--hang-timeout", "2", status=124)
    debug(case, "continue", "bt", options=["--rank", "1"]).expect(
        "Rank 1 hung here", "cycle", r"#\d+ .* MPI_Recv ", r"endings\.c:\d+", stream="stdout")


def several(case):
    """Rank 0 can still be examined after rank 1 has crashed."""
    case.record(status=None)
    session = debug(case, "continue", "continue", "continue", "inferior 1", "mpirr where",
                    "print rank", "inferior 2", "print rank", options=["--rank", "0,1"])
    session.expect(SEGFAULT, "Rank 0 of 3 is in call", r"\$1 = 0", r"\$2 = 1", stream="stdout")


def navigation(case):
    case.record(status=None)
    receives = case.dump("--rank", "0", event="receive")
    second = receives[1]
    described = f"from rank {second['source']}, message {second['message_id']}, tag 0"
    session = debug(
        case, f"mpirr receive {second['source']} {second['message_id']}", "mpirr receives 1",
        "mpirr call 2", "break add_sample", "run", "break replay_call", "delete",
        "mpirr receive 9 9", "mpirr call x", "start", options=["--rank", "0"])
    session.expect(r"in call 3 of \d+, and has received 2 messages", rf"  2  MPI_Recv {described}",
                   r"starting over(?s:.*)in call 2 of \d+, and has received 0 messages",
                   r"Breakpoint 1, add_sample \(", r"Temporary breakpoint 3, main", stream="stdout")
    session.expect("Rank 0 received no such message", "Usage: mpirr call NUMBER")
    session.expect('Function "replay_call" not defined')


def threads(case):
    """A rank is in a call whichever of its threads makes it."""
    case.record()
    session = debug(case, *(f"mpirr call {number}" for number in range(2, 12)))
    session.expect("is in call 11 ", stream="stdout")
    assert "is after call" not in session.stdout, session.stdout


def divergence(case):
    case.record()
    other = shlex.join(map(str, case.command("pingpong", "11")))
    debug(case, "continue", options=["--rank", "0", "--command", other]).expect(
        "left the record").expect(r"in pingpong .*load\.c", stream="stdout")


def terminal(case):
    case.record(status=None)
    with Gdb(case, "record", rank=1) as gdb:
        gdb.say("watch guilty if guilty == 1", "watchpoint 1")
        gdb.say("continue", "New value = 1")
        gdb.type("call (int)sleep(1000)\n")
        pid = gdb.job.rank_pid(1)
        gdb.job.wait_until(lambda: "nanosleep" in open(f"/proc/{pid}/wchan").read(), "the sleep")
        gdb.say("\x03", "SIGINT", end="")
        gdb.say("mpirr restart", "before call 1")
        gdb.say("continue", "New value = 1")
        gdb.say("continue", SEGFAULT)
        gdb.quit()


def wait(case):
    case.record(status=None)
    session = case.start([case.tool, "debug", "record", "--wait"], **REPLAY_TIMING)
    pid, = session.wait_until(lambda: re.findall(r"here: +gdb -p (\d+)", session.stderr), "advice")
    session.expect("ssh -t", "gdbserver")
    case.run(["gdb", "-p", pid, *batch("continue", "bt")]).expect(SEGFAULT, stream="stdout")
    os.kill(session.pid, signal.SIGINT)
    session.wait()
