"""mpirr's commands for gdb. They ask `mpirr debug`, which has the record and runs the job."""

import json
import os
import re
import signal
import socket
from typing import Any, Callable, Dict, List, Optional

import gdb

# Where the frames between the program and a stop come from.
NOT_THE_PROGRAM = re.compile(r"lib(replay|solo|mpi|mpich|c\.so)[^/]*$")


class Replay:
    """The debugged ranks, each an inferior of its own."""

    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self.line = socket.socket(fileno=descriptor)
        self.replies = self.line.makefile(encoding="utf-8")
        self.owed = 0
        self.ranks: Dict[int, int] = {}
        self.stops: List[gdb.Breakpoint] = []
        gdb.events.stop.connect(self.on_stop)
        exiting = gdb.events.gdb_exiting  # type: ignore[attr-defined]
        exiting.connect(lambda event: self.freeze())

    def ask(self, question: str, **fields: Any) -> Dict[str, Any]:
        """Ctrl-C may cut the wait for a reply short, so earlier ones may still be coming."""
        rank = self.ranks.get(gdb.selected_inferior().num, 0)
        self.line.sendall(json.dumps({"ask": question, "rank": rank, **fields}).encode())
        self.owed += 1
        while self.owed:
            reply: Dict[str, Any] = json.loads(self.replies.readline())
            self.owed -= 1
        if "error" in reply:
            raise gdb.GdbError(reply["error"])
        return reply

    def show(self, question: str, **fields: Any) -> None:
        gdb.write(self.ask(question, **fields)["text"])

    def attach(self) -> str:
        reply = self.ask("attach")
        selected = gdb.selected_inferior().num
        for number, rank in enumerate(reply["ranks"], 1):
            if number > len(gdb.inferiors()):
                quietly("add-inferior")
            quietly(f"inferior {number}")
            quietly(f"attach {rank['pid']}")
            gdb.selected_thread().name = f"rank {rank['rank']}"
            self.ranks[number] = rank["rank"]
            stop = gdb.Breakpoint(f"*{rank['address']:#x}", internal=True)
            stop.silent = True
            self.stops.append(stop)
        quietly(f"inferior {selected}")
        return str(reply["text"])

    def freeze(self) -> List[gdb.Inferior]:
        """Keeps the ranks from running on between gdb letting go of them and the job's end."""
        live = [each for each in gdb.inferiors() if each.pid and each.num in self.ranks]
        for inferior in live:
            os.kill(inferior.pid, signal.SIGSTOP)
        return live

    def restart(self) -> None:
        """The job cannot end while gdb holds one of its ranks."""
        while self.stops:
            self.stops.pop().delete()
        selected = gdb.selected_inferior().num
        for inferior in self.freeze():
            quietly(f"detach inferiors {inferior.num}")
        quietly(f"inferior {selected}")
        self.ask("restart")
        self.attach()

    def run_to(self, question: str, **fields: Any) -> None:
        if self.ask(question, **fields)["passed"] or not gdb.selected_inferior().pid:
            gdb.write("That lies behind; starting over.\n")
            self.restart()
            self.ask(question, **fields)
        gdb.execute("continue")

    def on_stop(self, event: object) -> None:
        if any(stop in self.stops for stop in getattr(event, "breakpoints", ())):
            self.show("stopped")
            select_program_frame()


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


def command(name: str, prefix: bool = False) -> Callable[[Callable[[str], None]], None]:
    """Makes a gdb command of a function, with its docstring as the help."""
    def define(function: Callable[[str], None]) -> None:
        class Command(gdb.Command):
            __doc__ = function.__doc__

            def invoke(self, argument: str, from_tty: bool) -> None:
                self.dont_repeat()
                function(argument)
        Command(name, gdb.COMMAND_RUNNING, prefix=prefix)
    return define


def define_commands(replay: Replay) -> None:
    @command("mpirr", prefix=True)
    def mpirr(argument: str) -> None:
        """Find your way in the record."""
        gdb.execute("help mpirr")

    @command("mpirr where")
    def where(argument: str) -> None:
        """Show this rank's position in its record."""
        replay.show("where")

    @command("mpirr receives")
    def receives(argument: str) -> None:
        """Show the last receives: mpirr receives [COUNT]."""
        count = numbers(argument, "mpirr receives [COUNT]", 0, 1)
        replay.show("receives", count=count[0] if count else 10)

    @command("mpirr call")
    def call(argument: str) -> None:
        """Run to the start of an MPI call: mpirr call NUMBER."""
        replay.run_to("call", call=numbers(argument, "mpirr call NUMBER", 1, 1)[0])

    @command("mpirr receive")
    def receive(argument: str) -> None:
        """Run until a message has been received: mpirr receive RANK MESSAGE_ID [TAG [COMM]]."""
        words = argument.split(maxsplit=3)
        name = numbers(" ".join(words[:3]), "mpirr receive RANK MESSAGE_ID [TAG [COMM]]", 2, 3)
        replay.run_to("receive", **dict(zip(("source", "message_id", "tag"), name)),
                      comm=words[3][:200] if words[3:] else None)

    @command("mpirr restart")
    def restart(argument: str) -> None:
        """Start the replay over, keeping breakpoints."""
        replay.restart()
        replay.show("where")

    @command("run")
    def run(argument: str) -> None:
        """Start the replay over, keeping breakpoints, and continue."""
        replay.restart()
        gdb.execute("continue")

    @command("start")
    def start(argument: str) -> None:
        """Start the replay over, and stop at main."""
        replay.restart()
        gdb.execute("tbreak -qualified main")
        gdb.execute("continue")


def begin(descriptor: int) -> None:
    for setting in ("schedule-multiple on", "breakpoint pending on", "print thread-events off",
                    "print inferior-events off"):
        gdb.execute(f"set {setting}")
    replay = Replay(descriptor)
    define_commands(replay)
    headline = replay.attach()
    held = ", ".join(f"rank {rank}" + (f" (inferior {number})" if len(replay.ranks) > 1 else "")
                     for number, rank in replay.ranks.items())
    gdb.write(f"In the record, {headline}.\n"
              f"Debugging {held}. Type 'continue' to run, or 'help mpirr' for more.\n")
