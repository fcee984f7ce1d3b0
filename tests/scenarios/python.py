"""Python programs get their own lines, and an uncaught exception is a rank's failure."""

import re

from harness import compiler
from harness.terminal import Terminal

from .clocks import python_command


def line(mark):
    return compiler.lines_with("raises.py", f"# the {mark}\n")[0]


def place(function, mark):
    return f"{function} (raises.py:{line(mark)})"


def shown(function, mark):
    return re.escape(place(function, mark))


def with_runner(command):
    return [*command[:-1], "-m", "mpi4py", command[-1]]


def failure_text(job):
    return re.search(r"rank 1 raised (ValueError: shapes differ: é \d+), after call", job.stderr)[1]


def hanging(case):
    """The rank that raised waits in MPI_Finalize, and the others wait for it."""
    command = python_command(case, "raises.py")
    recorded = case.record("--hang-timeout", "1", command=command, status=None)
    recorded.expect(f"#0 +{shown('combine', 'raise')}\n +#1 +{shown('collect', 'call')}\n")
    assert recorded.status and "deadlock" not in recorded.stderr
    failure = case.info()["failure"]
    assert (failure["rank"], failure["ending"]) == (1, "exception")
    assert (failure["message"], failure["place"]) == (failure_text(recorded),
                                                      place("combine", "raise"))
    case.plain(command)
    assert failure_text(case.replay(status=recorded.status)) == failure_text(recorded)

    skipped = case.record("--hang-timeout", "1", command=[*command, "skips"], dir="skips",
                          status=124)
    skipped.expect(f"in MPI_Barrier, .* at {shown('<module>', 'barrier')}",
                   f"in MPI_Allreduce(_c)?, .* at {shown('<module>', 'reduction')}",
                   "different collectives")


def analyses(case):
    command = with_runner(python_command(case, "raises.py"))
    recorded = case.record(command=command, status=1)
    assert failure_text(case.replay(status=1)) == failure_text(recorded)
    case.mpirr("races", "record", status=1).expect(
        f"py:{line('race')}: warning: MPI_Mprobe in collect",
        f"py:{line('send')}: note: MPI_Send(_c)? in contribute", stream="stdout")
    case.record(command=command, dir="passed", timing=1)
    case.mpirr("diff", "passed", "record", status=1, patience=10).expect(
        f"py:{line('race')}: warning: the first match that differs", stream="stdout")
    case.mpirr("report", "record", "-o", "page.html")
    page = (case.dir / "page.html").read_text()
    assert "ValueError" in page and place("combine", "raise") in page

    case.record(command=[*command, "caught"], dir="caught")
    assert case.info("caught")["failure"] is None


def debuggers(case):
    recorded = case.record(command=with_runner(python_command(case, "raises.py")), status=1)
    secret = failure_text(recorded).split()[-1]
    case.mpirr("debug", "record", "--", "-nx", "-batch", "-ex", "continue", "-ex",
               "mpirr stacks", timing=1, patience=10).expect(
        f"Rank 1 raised ValueError: shapes differ: é {secret}",
        rf"{shown('collect', 'call')}\n.*{shown('combine', 'raise')}", stream="stdout")

    case.mpirr("extract", "record", "-o", "alone", timing=1, patience=10)
    case.mpirr("debug", "alone", "--pdb", status=125).expect("needs a terminal")
    with Terminal(case, [case.tool, "debug", "alone", "--pdb"]) as pdb:
        pdb.expect(r"raises\.py\(\d+\)<module>\(\)(?s:.*)\(Pdb\) ")
        pdb.type(f"break {line('call')}\n")
        pdb.type("continue\n")
        pdb.expect(r"collect\(\)(?s:.*)\(Pdb\) ")
        pdb.type("p first, secret, comm.rank\n")
        pdb.expect(rf"\(2, {secret}, 1\)")
        pdb.type("continue\n")
        pdb.expect(r"The rank fails here(?s:.*)combine\(\)(?s:.*)\(Pdb\) ")
        pdb.type("up\np mode\n")
        pdb.expect("'raises'")
        pdb.type("quit\n")
        pdb.job.wait(0)
    with Terminal(case, [case.tool, "debug", "alone", "--pdb"]) as pdb:
        pdb.expect(r"\(Pdb\) ")
        pdb.type(f"break {line('race')}\ncontinue\n")
        pdb.expect(r"collect\(\)(?s:.*)\(Pdb\) ")
        pdb.type("quit\n")
        pdb.job.wait(0)
