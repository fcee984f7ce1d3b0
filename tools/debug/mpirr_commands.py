"""The gdb commands that a rank of a job (mpirr.py) and a rank alone (solo.py) have in common."""

from abc import ABC, abstractmethod
from typing import Callable, List, Optional

import gdb

import mpirr_ranks
from mpirr_ranks import Survey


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

    def survey(self, task: mpirr_ranks.Task) -> Survey:
        """What each rank makes of the task."""
        gdb.write("An extract holds one rank; 'mpirr debug' of the record shows all.\n")
        return {None: mpirr_ranks.examine(task)}

    @abstractmethod
    def origin(self, expression: str) -> None:
        """Goes to where the value came from."""

    def sender(self) -> None:
        raise gdb.GdbError("An extract holds what its rank received, and not the senders; debug "
                           "the record.")

    def output(self, pattern: str) -> None:
        raise gdb.GdbError("In an extract, use 'break write' or the like; 'mpirr output' needs "
                           "the record.")


def numbers(argument: str, usage: str, least: int, most: int) -> List[int]:
    words = argument.split()
    if not least <= len(words) <= most or not all(word.isdecimal() for word in words):
        raise gdb.GdbError(f"Usage: {usage}")
    return [min(int(word), 2 ** 63 - 1) for word in words]


def required(argument: str, usage: str) -> str:
    if not argument.strip():
        raise gdb.GdbError(f"Usage: {usage}")
    return argument.strip()


def command(name: str, text: Optional[str] = None, prefix: bool = False,
            completer: int = gdb.COMPLETE_NONE) -> Callable[[Callable[[str], None]], None]:
    """Makes a gdb command of a function. The help is `text`, or else its docstring."""
    def define(function: Callable[[str], None]) -> None:
        class Command(gdb.Command):
            __doc__ = text or function.__doc__

            def invoke(self, argument: str, from_tty: bool) -> None:
                self.dont_repeat()
                try:
                    function(argument)
                except gdb.error as error:
                    raise gdb.GdbError(str(error)) from None
        Command(name, gdb.COMMAND_RUNNING, -1 if prefix else completer, prefix)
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

    @command("mpirr stacks")
    def stacks(argument: str) -> None:
        """Show the stacks of all ranks, merged."""
        numbers(argument, "mpirr stacks", 0, 0)
        mpirr_ranks.print_stacks(debuggee.survey({}))

    @command("mpirr print", completer=gdb.COMPLETE_EXPRESSION)
    def print_all(argument: str) -> None:
        """Show a value on all ranks: mpirr print EXPRESSION."""
        task = mpirr_ranks.value_task(required(argument, "mpirr print EXPRESSION"))
        mpirr_ranks.print_values(debuggee.survey(task))

    @command("mpirr origin", completer=gdb.COMPLETE_EXPRESSION)
    def origin(argument: str) -> None:
        """Go to the store that a value came from, on whichever rank: mpirr origin EXPRESSION."""
        debuggee.origin(required(argument, "mpirr origin EXPRESSION"))

    @command("mpirr sender")
    def sender(argument: str) -> None:
        """Go to the send of the message that was received last."""
        numbers(argument, "mpirr sender", 0, 0)
        debuggee.sender()

    @command("mpirr output")
    def output(argument: str) -> None:
        """Go to where a line was printed: mpirr output PATTERN."""
        debuggee.output(required(argument, "mpirr output PATTERN"))

    if debuggee.run_help:
        @command("run", debuggee.run_help)
        def run(argument: str) -> None:
            debuggee.restart()
            gdb.execute("continue")
