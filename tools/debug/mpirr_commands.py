"""The gdb commands that a rank of a job (mpirr.py) and a rank alone (solo.py) have in common."""

import re
from abc import ABC, abstractmethod
from typing import Callable, List, Optional

import gdb

# Where the frames between the program and a stop come from.
NOT_THE_PROGRAM = re.compile(r"lib(replay|solo|mpi|mpich|c\.so)[^/]*$")


class Debuggee(ABC):
    """What the commands act on. A subclass gives their help, since their reach differs."""

    source: str  # what is replayed: "record" or "extract"
    where_help: str
    call_help: str
    run_help: Optional[str]  # None leaves gdb's own `run` in place

    @abstractmethod
    def where(self) -> None:
        """Prints the rank's position."""

    @abstractmethod
    def run_to_call(self, call: int) -> None:
        """Starts over first if the call lies behind."""

    @abstractmethod
    def restart(self) -> None:
        """Leaves the rank stopped at its start, with the breakpoints kept."""


def quietly(command: str) -> None:
    gdb.execute(f"with suppress-cli-notifications on -- {command}", to_string=True)


def is_the_programs(frame: gdb.Frame) -> bool:
    return not NOT_THE_PROGRAM.search(gdb.solib_name(int(frame.pc())) or "")


def select_program_frame() -> None:
    frame: Optional[gdb.Frame] = gdb.newest_frame()
    while frame and not is_the_programs(frame):
        frame = frame.older()
    if frame:
        frame.select()
    gdb.execute("frame")


def numbers(argument: str, usage: str, least: int, most: int) -> List[int]:
    words = argument.split()
    if not least <= len(words) <= most or not all(word.isdecimal() for word in words):
        raise gdb.GdbError(f"Usage: {usage}")
    return [min(int(word), 2 ** 63 - 1) for word in words]


def command(name: str, text: Optional[str] = None,
            prefix: bool = False) -> Callable[[Callable[[str], None]], None]:
    """Makes a gdb command of a function. The help is `text`, or else its docstring."""
    def define(function: Callable[[str], None]) -> None:
        class Command(gdb.Command):
            __doc__ = text or function.__doc__

            def invoke(self, argument: str, from_tty: bool) -> None:
                self.dont_repeat()
                function(argument)
        Command(name, gdb.COMMAND_RUNNING, prefix=prefix)
    return define


def configure(*settings: str) -> None:
    for setting in settings:
        gdb.execute(f"set {setting}")


def set_up(debuggee: Debuggee) -> None:
    configure("breakpoint pending on", "print thread-events off")

    @command("mpirr", f"Find your way in the {debuggee.source}.", prefix=True)
    def mpirr(argument: str) -> None:
        gdb.execute("help mpirr")

    @command("mpirr where", debuggee.where_help)
    def where(argument: str) -> None:
        debuggee.where()

    @command("mpirr call", f"{debuggee.call_help}: mpirr call NUMBER.")
    def call(argument: str) -> None:
        debuggee.run_to_call(numbers(argument, "mpirr call NUMBER", 1, 1)[0])

    if debuggee.run_help:
        @command("run", debuggee.run_help)
        def run(argument: str) -> None:
            debuggee.restart()
            gdb.execute("continue")
