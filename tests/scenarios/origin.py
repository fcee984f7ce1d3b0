"""The commands of mpirr debug that look or go across ranks."""

import re
import shlex

from .clocks import python_command
from .debug import SEGFAULT, THEN, Gdb, debug
from .endings import place
from .python import shown


def marked(function, marker):
    return place(function, f"/* {marker} */", "origins.c")


def at_done(case, *commands, **settings):
    case.record()
    return debug(case, "break done", "continue", *commands, **settings)


def hops(text):
    """Each as "RANK VERB FUNCTION"."""
    found = re.findall(r"^  rank (\d+) (\w+) it(?: from rank \d+)?(?: by (\w+))?", text, re.M)
    return [" ".join(filter(None, hop)) for hop in found]


def tutorial(case):
    """As docs/tutorial.md tells it."""
    def drift(function, text):
        return place(function, text, "examples/drift/drift.c").replace("examples/drift/", "")
    case.record(status=None)
    with Gdb(case, "record") as gdb:
        gdb.say("continue", "SIGSEGV", r"density\[batch\[i\].cell\]")
        gdb.say("mpirr origin batch[i].cell", "= -2147483648",
                "rank 0 received it from rank 1 by MPI_Recv, in " + drift("main", "MPI_Recv"),
                "rank 1 sent it by MPI_Send at call 3003, in " + drift("main", "MPI_Send"),
                "rank 1 copied it by memcpy after call 3002, in " + drift("main", "memcpy("),
                "rank 1 received it from rank 2", "rank 2 sent it",
                "rank 2 stored it after call 1501, in " + drift("make_particles", "].cell = "),
                "gdb is now on rank 2", "step=1500")
        gdb.say("info locals", "gap = 0\n", "position = -?nan", "i = 5")
        gdb.say("continue", "Going to rank 0", "Rank 0 crashed", drift("deposit", "+= batch"))
        gdb.say("mpirr stacks", r"rank 0 +main [^\n]*\n +deposit \(drift",
                r"ranks? 1(-2)? +main")

        # libc has a function of this name.
        gdb.say("mpirr print step", r"rank 0 +1500, in main\n")
        gdb.say("mpirr print size * 2", r"ranks 0-2 +6, in main\n")

        # The refusal names an address, which differs where the ranks' environments do in size.
        gdb.say("mpirr print size = 7", r"ranks? 0[-\d, ]* <Writing to memory is not allowed")
        gdb.say("mpirr print size", r"ranks 0-2 +3, in main\n")
        gdb.say("mpirr print nothing", 'ranks 0-2 +<No symbol "nothing"')
        gdb.say("mpirr origin step", 'No symbol "step"')
        gdb.say("mpirr origin i + 1", "is not in memory")
        gdb.say("mpirr origin density", "has 512 bytes")
        gdb.say("mpirr sender", "last received message 1500 from rank 1",
                "gdb is now on rank 1", drift("main", "MPI_Send"))
        gdb.say("print step", "= 1500")
        gdb.quit()


def fortran(case):
    case.record(status=None)
    session = debug(case, "continue", "mpirr origin cell(i)", "print gap", "print step",
                    "mpirr stacks")
    assert hops(session.stdout) == ["0 received MPI_Recv", "1 sent MPI_Send", "1 received MPI_Recv",
                                    "2 sent MPI_Send", "2 stored"], session.stdout
    store = place("make_particles", "cell(i) = ", "examples/drift/drift.F90")
    session.expect("stored it .* in drift::" + store.replace("examples/drift/", ""),
                   r"\$1 = 0\n\$2 = 1500\n", r"\nranks? [0-2, -]+ +drift \(drift\.F90",
                   stream="stdout")
    assert "_start" not in session.stdout


def messages(case):
    session = at_done(case, "mpirr origin *result", "mpirr where")
    assert hops(session.stdout) == [
        "0 copied realloc", "0 copied memcpy", "0 copied MPI_Unpack", "0 received MPI_Mrecv",
        "1 sent MPI_Isend", "1 copied MPI_Pack", "1 received MPI_Start", "2 sent MPI_Send",
        "2 stored"], session.stdout
    session.expect("stored it .*" + marked("messages", "the store of messages"),
                   "Rank 2 of 3 is after call 2 ", stream="stdout")


def collectives(case):
    session = at_done(case, "mpirr contribution 0", "mpirr origin *result", "mpirr contribution 7",
                      "mpirr contribution 0")
    session.expect(r"ranks 0, 2 +4242, in collectives.*\n +rank 1 +1, in",
                   "stored it .*" + marked("collectives", "the store of collectives"),
                   stream="stdout")
    session.expect("has not met a reduction", "Rank 7 did not contribute")
    path = [("Bcast", 0, 2), ("Igatherv", 2, 1), ("Neighbor_alltoall", 1, 0), ("Allgather", 0, 1),
            ("Alltoall", 1, 1), ("Scatter", 1, 2)]
    assert hops(session.stdout) == ["0 got", *(
        hop for call, to, source in path
        for hop in (f"{to} received MPI_{call}", f"{source} sent MPI_{call}")), "2 stored"]


def reductions(case):
    session = at_done(case, "mpirr origin exposed", "continue", "mpirr origin total")
    session.expect("It is in a window" + THEN + "rank 0 had it written by",
                   r"rank 0 +0\.5, in .*\n +rank 1 +nan, in .*\n +rank 2 +2\.5, in",
                   "rank 1 stored it .*" + marked("reductions", "the store of reductions"),
                   stream="stdout")


def stores(case):
    """A store that changes nothing counts, and one after the stop does not."""
    session = at_done(case, "continue", "mpirr origin same", "mpirr origin hot", "print i",
                      "continue", "mpirr origin threads", "continue", "mpirr origin text[1]")
    session.expect(THEN.join([
        "stored it .*" + marked("stores", "the store of round 1"),
        "stored it after call 40, .*" + marked("stores", "the hot store"), r"\$1 = 1999\n",
        "stored it .*" + marked("work", "the store of a thread"),
        "read it by read .*" + marked("stores", "the read")]), stream="stdout")


def output(case):
    case.record()
    session = debug(case, "mpirr output round [12]", "mpirr output round [12]", "print i",
                    "mpirr output complains$", "mpirr output (", "mpirr sender",
                    "mpirr output absent", "mpirr where")
    session.expect(THEN.join([
        "Rank 0 prints this .*" + marked("stores", "the print") + ".*\n  rank 0 is in round 1\n",
        "\n  rank 0 is in round 2\n", r"\$1 = 2\n",
        "Rank 2 prints this .*" + marked("stores", "the complaint"), "is before call 1"]),
        stream="stdout")
    session.expect("not an extended regular expression", "has received no message yet",
                   "No rank printed such a line")
    assert "rank 0 is in round 0" not in session.stdout, "a search's replay was heard"


def interrupted(case):
    """The first replay that finds the gate never starts."""
    case.record()
    gate = case.dir / "gate"
    name = shlex.quote(str(gate))
    held = f"if [ -e {name} ] && ! [ -s {name} ]; then echo > {name}; sleep 1000; fi; exec "
    with Gdb(case, "record", "--in-place", "--command",
             held + shlex.join(map(str, case.command()))) as gdb:
        gdb.say("break done", "Breakpoint 1")
        gdb.say("continue", "Breakpoint 1, done")
        gate.touch()
        gdb.type("mpirr origin *result\n")
        gdb.expect("= 4242")
        gdb.job.wait_until(gate.read_text, "the search's replay")
        gdb.say("\x03", "Interrupted. The replay is back at its start", end="")
        gdb.say("continue", "Breakpoint 1, done")
        gdb.quit()


def other_fails(case):
    case.record(status=None)
    debug(case, "continue", "mpirr rank 3", "mpirr rank 0", options=["--rank", "0"]).expect(
        THEN.join(["Going to rank 1", "Rank 1 crashed with SIGSEGV", SEGFAULT, "Rank 0 of 3"]),
        stream="stdout").expect("The job has ranks 0 to 2")


def other_diverges(case):
    case.record()
    other = shlex.join(map(str, case.command("messages", "strays")))
    session = debug(case, "continue", "print rank", options=["--command", other])
    session.expect("rank 2 left the record")
    session.expect("Going to rank 2" + THEN + marked("main", "the stray call"), r"\$1 = 2\n",
                   stream="stdout")


def python(case):
    case.record("--hang-timeout", "1", command=python_command(case, "raises.py") + ["skips"],
                status=124)
    debug(case, "continue", "mpirr stacks", options=["--rank", "1"]).expect(
        rf"ranks 0, 2 +{shown('<module>', 'reduction')}\n +MPI_Allreduce(_c)?\n"
        rf"rank 1 +{shown('<module>', 'barrier')}\n +MPI_Barrier\n", stream="stdout")
