"""Sets gdb up for ranks of a job. It asks `mpirr debug`, which has the record and runs the job."""

import json
import os
import signal
import socket
import sys
from typing import Any, Dict, List

import gdb

sys.dont_write_bytecode = True
sys.path.insert(0, os.path.dirname(__file__))
from mpirr_commands import (Debuggee, command, configure, numbers, quietly,  # noqa: E402
                            select_program_frame, set_up)


class Replay(Debuggee):
    """The debugged ranks, each an inferior of its own."""

    source = "record"
    where_help = "Show this rank's position in its record."
    call_help = "Run to the start of an MPI call"
    run_help = "Start the replay over, keeping breakpoints, and continue."

    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self.socket = socket.socket(fileno=descriptor)
        self.replies = self.socket.makefile(encoding="utf-8")
        self.unanswered = 0
        self.ranks: Dict[int, int] = {}
        self.stops: List[gdb.Breakpoint] = []
        gdb.events.stop.connect(self.on_stop)
        exiting = gdb.events.gdb_exiting  # type: ignore[attr-defined]
        exiting.connect(lambda event: self.freeze())

    def ask(self, question: str, **fields: Any) -> Dict[str, Any]:
        """Ctrl-C may cut the wait for a reply short, so earlier ones may still be coming."""
        rank = self.ranks.get(gdb.selected_inferior().num, 0)
        self.socket.sendall(json.dumps({"ask": question, "rank": rank, **fields}).encode())
        self.unanswered += 1
        while self.unanswered:
            reply: Dict[str, Any] = json.loads(self.replies.readline())
            self.unanswered -= 1
        if "error" in reply:
            raise gdb.GdbError(reply["error"])
        return reply

    def show(self, question: str, **fields: Any) -> None:
        gdb.write(self.ask(question, **fields)["text"])

    def where(self) -> None:
        self.show("where")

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

    def run_to_call(self, call: int) -> None:
        self.run_to("call", call=call)

    def on_stop(self, event: object) -> None:
        if any(stop in self.stops for stop in getattr(event, "breakpoints", ())):
            self.show("stopped")
            select_program_frame()


def define_job_commands(replay: Replay) -> None:
    @command("mpirr receives")
    def receives(argument: str) -> None:
        """Show the last receives: mpirr receives [COUNT]."""
        count = numbers(argument, "mpirr receives [COUNT]", 0, 1)
        replay.show("receives", count=count[0] if count else 10)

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
        replay.where()

    @command("start")
    def start(argument: str) -> None:
        """Start the replay over, and stop at main."""
        replay.restart()
        gdb.execute("tbreak -qualified main")
        gdb.execute("continue")


def begin(descriptor: int) -> None:
    configure("schedule-multiple on", "print inferior-events off")
    replay = Replay(descriptor)
    set_up(replay)
    define_job_commands(replay)
    headline = replay.attach()
    held = ", ".join(f"rank {rank}" + (f" (inferior {number})" if len(replay.ranks) > 1 else "")
                     for number, rank in replay.ranks.items())
    gdb.write(f"In the record, {headline}.\n"
              f"Debugging {held}. Type 'continue' to run, or 'help mpirr' for more.\n")
