"""gdb goes backwards in a rank alone, and finds there exactly what it saw on its way forward."""

import os
import re
import shlex

from harness import TESTS
from harness.terminal import Terminal

from .debug import Gdb, batch
from .solo import extract


def prepare(case):
    case.env["OMP_WAIT_POLICY"] = "passive"
    case.record()
    extract(case, "--rank", "0")


def walk(case):
    """A walk is hundreds of gdb's commands, and the time limit is for each of them."""
    prepare(case)
    log = case.dir / "commands"
    log.touch()
    case.env |= {"WALK_SEED": os.environ.get("MPIRR_TEST_SEED", "1"), "WALK_MOVES": "4",
                 "WALK_LOG": log}
    session = case.start([case.tool, "debug", "solo", "--",
                          *batch(f"source {TESTS}/programs/past_walk.py")])
    while not session.ended():
        size = log.stat().st_size
        session.wait_until(lambda: session.ended() or log.stat().st_size > size,
                           f"the command after the last in {log}")
    session.wait().expect(r"walked over [1-9]\d* stops", stream="stdout")
    assert session.stdout.count("round 0 is done") == 1, "going back repeats no output"


def terminal(case):
    """From a record, with gdb's own commands."""
    case.record()
    with Gdb(case, "record", "--reverse") as gdb:
        gdb.say("break MPI_Finalize", "reakpoint")
        gdb.say("continue", "round 2 is done", "MPI_Finalize")
        gdb.say("delete 1", "")
        gdb.say("mpirr origin early", "the early store", "The rank stores it here")
        gdb.say("print early", "= 0")
        gdb.say("mpirr call 4", r"at call 4 of 5 \(MPI_Barrier\)")
        gdb.say("mpirr call 3", r"at call 3 of 5 \(MPI_Barrier\)")
        gdb.say("break mark", "reakpoint")
        gdb.say("reverse-continue", "mark")
        gdb.say("print marks", "= 1")
        gdb.say("reverse-finish", "after the work")
        gdb.say("reverse-next", r"\n\d+\s")
        gdb.say("print watched = 7", "= 7")
        gdb.say("continue", "The past cannot be changed", "mark")
        gdb.say("print watched", "= 1")
        gdb.quit()


def interrupted(case):
    """The condition never holds, and is tested at every call."""
    prepare(case)
    with Gdb(case, "solo") as gdb:
        gdb.say("tbreak MPI_Finalize", "reakpoint")
        gdb.say("continue", "MPI_Finalize")
        gdb.say("break fibonacci if marks < 0", "reakpoint")
        gdb.type("reverse-continue\n")
        gdb.expect("Searched back")
        gdb.say("\x03", "SIGINT", end="")
        gdb.say("delete", "", end="\ny\n")
        gdb.say("continue", "about to exit")
        gdb.quit()


def budget(case):
    """Each checkpoint of this rank has 32 MiB of its own."""
    prepare(case)
    session = case.mpirr("debug", "solo", "--checkpoint-memory", "80M", "--", *batch(
        "tbreak MPI_Finalize", "continue", "mpirr history", "watch early", "reverse-continue"))
    session.expect("the early store", stream="stdout")
    assert 0 < float(re.search(r"in (\S+) MiB of the 80", session.stdout)[1]) <= 80


def unrepeatable(case):
    """rdrand gives each run of the past another number."""
    prepare(case)
    case.mpirr("debug", "solo", "--", *batch("tbreak MPI_Finalize", "continue", "watch early",
                                             "reverse-continue")).expect("SKIPPED")


def machine_interface(case):
    """As an IDE runs the script of docs/crashes.md."""
    case.mpirr("debug", "no-record", "--reverse", "--", "--version").expect(
        "GNU gdb", stream="stdout")
    case.record()
    argv = [case.tool, "debug", "record", "--reverse", "--command",
            shlex.join(map(str, case.command())), "--", "--interpreter=mi2", "-nx"]
    with Terminal(case, argv) as gdb:
        for line, answer in [("-list-target-features", '"reverse"'),
                             ("-break-insert MPI_Finalize", r"\^done"),
                             ("-exec-continue", 'func="MPI_Finalize"'),
                             ("-break-watch early", r"\^done"),
                             ("-exec-continue --reverse", 'value={old="42",new="0"}'),
                             ('-interpreter-exec console "mpirr where"', "Rank 0 of 1")]:
            gdb.type(line + "\n")
            gdb.expect(answer)
        gdb.type("-gdb-exit\n")
        gdb.job.wait()
