"""A replay gets the run's pids, host, processors, /proc, temporary names and variables.

Variables are given through `env`, since the harness leaves real those that it sets itself."""

import os
import subprocess
import sys
import zlib

from harness import TESTS

from .clocks import python_command
from .files import assert_same_rank
from .replay import assert_faithful, assert_same, lines

ONE_PROCESSOR = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]


def given(case, *settings):
    return case.command(wrapper=["env", *settings])


def facts(case):
    recorded = case.record(command=case.command(wrapper=ONE_PROCESSOR))
    assert "0: processors 1 1 1" in lines(recorded)
    for one, other in zip(lines(recorded), lines(case.plain())):
        assert one != other or "processors" in one
    assert_faithful(recorded, case.replay(command=case.command()))
    assert_same(recorded, case.replay("--in-place"))
    case.mpirr("extract", "record", "--rank", 0, "-o", "solo")
    assert_same_rank(recorded, case.replay(dir="solo"))


def bare(case):
    recorded = case.plain(env={"MPIRR_DIR": "record", "LD_PRELOAD": case.librecord})
    assert_same(recorded, case.plain(env={"MPIRR_DIR": "record", "LD_PRELOAD": case.libreplay}))


def host(case):
    library = case.dir / "other_host.so"
    case.run(["cc", "-shared", "-fPIC", "-o", library, TESTS / "programs/other_host.c"])
    recorded = case.record(env={"LD_PRELOAD": library})
    assert lines(recorded)[:3] == ["0: gethostname localhost", "0: uname localhost",
                                   "0: processor localhost 9"]
    assert_same(recorded, case.replay())


def signals(case):
    """The run signals a process outside the job. Its replay must not."""
    program = ("import signal, sys; signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])\n"
               "while print(bool(signal.sigtimedwait([signal.SIGUSR1], 0)), flush=True) "
               "or sys.stdin.readline(): pass")
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as stranger:
        def was_signalled():
            print(file=stranger.stdin, flush=True)
            return stranger.stdout.readline() == "True\n"

        stranger.stdout.readline()
        recorded = case.record(command=given(case, f"STRANGER={stranger.pid}"))
        assert was_signalled() and lines(recorded)[0].endswith(" 0 0")
        assert_faithful(recorded, case.replay())
        assert not was_signalled()


def holds(folder, text):
    """Whether the text is in a file, as it is or in a zlib or deflate stream at any offset."""
    def forms(data):
        yield data
        for start in range(len(data)):
            try:
                yield zlib.decompressobj(-15).decompress(data[start:start + 65536])
            except zlib.error:
                pass

    return any(text.encode() in form for path in folder.glob("rank-*")
               for form in forms(path.read_bytes()))


def variables(case):
    recorded = case.record(command=given(
        case, "CASE=recorded-case", "DEFAULT=set", "MY_TOKEN=first-hidden", "UNASKED=third-hidden",
        "SERVER=db://me:second-hidden@host/"))
    assert holds(case.dir / "record", "recorded-case")
    assert not holds(case.dir / "record", "hidden")
    command = given(case, "CASE=new", "LATER=new", "MY_TOKEN=new")
    replayed = case.replay(command=command)
    assert replayed.said[0] == ["CASE recorded-case", "LATER absent", "OWN 1", "DEFAULT set",
                                "MY_TOKEN new", "SERVER absent"], recorded.said
    replayed.expect("asks for SERVER")
    assert case.replay("--no-env", command=command).said[0][:2] == ["CASE new", "LATER new"]


def script(case):
    command = ["sh", "-c", 'echo "$KEPT,$UNSET,$OTHER,$PYTHONPATH" >seen; "$@"', "sh",
               *case.command()]
    case.record("--keep-env", "KEPT", "--keep-env", "UNSET", command=command,
                env={"KEPT": "old", "OTHER": "old", "PYTHONPATH": "/gone"})
    case.replay("--outputs", "out",
                env=dict.fromkeys(["KEPT", "UNSET", "OTHER", "PYTHONPATH"], "new"))
    assert (case.dir / "out/seen").read_text() == "old,,new,/gone:new\n"


def python(case):
    *_, interpreter, program = python_command(case, "machine.py")

    def command(*settings, wrapper=()):
        return case.command(program, program=interpreter, wrapper=[*wrapper, "env", *settings])

    recorded = case.record(command=command("CASE=recorded-case", "UNASKED=hidden",
                                           wrapper=ONE_PROCESSOR))
    assert recorded.said[0][1:] == ["1", "recorded-case", "None"]
    assert not holds(case.dir / "record", "hidden")
    assert_same(recorded, case.replay(command=command("LATER=new")))
