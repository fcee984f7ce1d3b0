"""Sets gdb up for ranks of a job. It asks `mpirr debug`, which has the record and runs the job."""

import json
import os
import socket
import sys
from typing import Any, Dict, List

import gdb

sys.dont_write_bytecode = True
sys.path.insert(0, os.path.dirname(__file__))
from mpirr_commands import Debuggee, command, configure, numbers, set_up  # noqa: E402
from mpirr_frames import quietly, select_program_frame  # noqa: E402
from mpirr_origin import Job, Tracer  # noqa: E402
from mpirr_ranks import Survey, Task, connect, detach, survey  # noqa: E402


class Replay(Debuggee, Job):
    """The debugged ranks, each an inferior of its own."""

    source = "record"
    where_help = "Show this rank's position in its record."
    call_help = "Run to the start of an MPI call"
    run_help = "Start the replay over, keeping breakpoints, and continue."

    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self.socket = socket.socket(fileno=descriptor)
        self.replies = self.socket.makefile("rb")
        self.asked = 0
        self.ranks: Dict[int, int] = {}
        self.size = 0
        self.last_rank = -1  # that was selected when gdb last let go
        self.is_attaching = False
        self.is_muted = False  # see relay.h
        self.tracer = Tracer(self)
        self.stops: List[gdb.Breakpoint] = []
        gdb.events.stop.connect(self.on_stop)
        gdb.events.cont.connect(self.on_resume)
        exiting = gdb.events.gdb_exiting  # type: ignore[attr-defined]
        exiting.connect(lambda event: self.freeze())

    def read_reply(self) -> Dict[str, Any]:
        """Ctrl-C may have cut an earlier wait short, and left all or part of its reply."""
        for line in iter(self.replies.readline, b""):
            if line.startswith(b'{"serial":%d,' % self.asked):
                reply: Dict[str, Any] = json.loads(line)
                return reply
        raise gdb.GdbError("mpirr has ended.")

    def ask(self, question: str, **fields: Any) -> Dict[str, Any]:
        self.asked += 1
        request = json.dumps({"ask": question, "serial": self.asked, "rank": self.rank(), **fields})
        self.socket.sendall(f"{request}\n".encode())
        reply = self.read_reply()
        if "error" in reply:
            raise gdb.GdbError(reply["error"])
        return reply

    def show(self, question: str, **fields: Any) -> None:
        gdb.write(self.ask(question, **fields)["text"])

    def where(self) -> None:
        self.show("where")

    def reach(self, process: Dict[str, Any]) -> Dict[str, Any]:
        if process["is_remote"]:
            process["socket"] = self.ask("tunnel", rank=process["rank"])["socket"]
        return process

    def hold(self, process: Dict[str, Any]) -> None:
        """Attaches an inferior that is free, and selects it."""
        if all(each.pid or each.num in self.ranks for each in gdb.inferiors()):
            quietly("add-inferior -no-connection")
        number = min(each.num for each in gdb.inferiors()
                     if not each.pid and each.num not in self.ranks)
        quietly(f"inferior {number}")
        self.is_attaching = True
        try:
            connect(self.reach(process))
        finally:
            self.is_attaching = False
        gdb.selected_thread().name = f"rank {process['rank']}"
        self.ranks[number] = process["rank"]
        stop = gdb.Breakpoint(f"*{process['address']:#x}", internal=True)
        stop.silent = True
        self.stops.append(stop)

    def attach(self) -> str:
        reply = self.ask("attach")
        self.size = reply["size"]
        for process in reply["ranks"]:
            self.hold(process)
        self.select(self.last_rank if self.last_rank in self.ranks.values()
                    else reply["ranks"][0]["rank"])
        return str(reply["text"])

    def rank(self) -> int:
        return self.ranks.get(gdb.selected_inferior().num, max(self.last_rank, 0))

    def select(self, rank: int) -> None:
        number, = (number for number, held in self.ranks.items() if held == rank)
        quietly(f"inferior {number}")

    def add(self, rank: int, alone: bool = False) -> None:
        """Takes hold of a rank wherever it is now, and selects it."""
        if rank in self.ranks.values():
            self.select(rank)
            return
        process = self.ask("process", rank=rank)["process"]
        if not process["address"]:
            raise gdb.GdbError(f"Rank {rank} has not started yet.")
        self.hold(process)
        self.ask("add", rank=rank, alone=alone)
        self.is_muted |= alone

    def freeze(self) -> None:
        """Keeps the ranks from running on between gdb letting go of them and the job's end."""
        for inferior in gdb.inferiors():
            if inferior.pid and inferior.num in self.ranks:
                self.ask("freeze", rank=self.ranks[inferior.num])

    def let_go(self) -> None:
        """The job cannot end while gdb holds one of its ranks."""
        self.last_rank = self.rank()
        self.is_muted = False
        self.tracer.forget()
        while self.stops:
            self.stops.pop().delete()
        self.freeze()
        for number in self.ranks:
            quietly(f"inferior {number}")
            detach()
        self.ranks.clear()

    def restart(self) -> None:
        self.let_go()
        self.ask("restart")
        self.attach()

    def survey(self, task: Task) -> Survey:
        held = {rank: number for number, rank in self.ranks.items()}
        processes = self.ask("survey")["ranks"]
        for process in processes:
            if process["address"] and process["rank"] not in held:
                self.reach(process)
        return survey(task, processes, held)

    def origin(self, expression: str) -> None:
        self.tracer.origin(expression)

    def sender(self) -> None:
        self.tracer.sender()

    def output(self, pattern: str) -> None:
        self.tracer.output(pattern)

    def run_to(self, question: str, **fields: Any) -> None:
        if self.ask(question, **fields)["passed"] or not gdb.selected_inferior().pid:
            gdb.write("That lies behind; starting over.\n")
            self.restart()
            self.ask(question, **fields)
        gdb.execute("continue")

    def run_to_call(self, call: int) -> None:
        self.run_to("call", call=call)

    def on_resume(self, event: object) -> None:
        if self.is_muted and not self.is_attaching:
            self.is_muted = False
            self.ask("resumed")

    def on_stop(self, event: object) -> None:
        if self.is_attaching:
            return
        if any(stop in self.stops for stop in getattr(event, "breakpoints", ())):
            reply = self.ask("stopped")
            gdb.write(reply["text"])
            select_program_frame()
            self.go_to_culprit(self.ask("culprit", is_parked=reply["is_parked"])["culprit"])
        elif getattr(event, "stop_signal", None) == "SIGINT":
            reply = self.ask("culprit")
            if reply["is_stuck"]:
                select_program_frame()
            self.go_to_culprit(reply["culprit"])

    def go_to_culprit(self, rank: int) -> None:
        if rank < 0:
            return
        before = self.rank()
        gdb.write(f"Going to rank {rank}; 'mpirr rank {before}' comes back.\n")
        try:
            self.add(rank)
        except (gdb.error, gdb.GdbError) as error:
            self.select(before)
            gdb.write(f"Cannot attach to it: {error}\n")
            return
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

    @command("mpirr rank")
    def rank(argument: str) -> None:
        """Debug another rank too, from wherever it is now: mpirr rank RANK."""
        number, = numbers(argument, "mpirr rank RANK", 1, 1)
        if number >= replay.size:
            raise gdb.GdbError(f"The job has ranks 0 to {replay.size - 1}.")
        replay.add(number)
        replay.where()
        select_program_frame()

    @command("mpirr contribution")
    def contribution(argument: str) -> None:
        """After 'mpirr origin' has met a reduction, follow one part: mpirr contribution RANK."""
        replay.tracer.contribution(numbers(argument, "mpirr contribution RANK", 1, 1)[0])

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
