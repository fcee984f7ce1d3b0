"""Sets gdb up for a rank that runs alone.

gdb goes backwards by itself, because its target is the server of tools/reverse. Without a server,
as on another processor, it runs the program natively.
"""

import json
import os
import re
import struct
import sys
from typing import Any, Dict, Optional, Tuple

import gdb

sys.dont_write_bytecode = True
sys.path.insert(0, os.path.dirname(__file__))
from mpirr_commands import Debuggee, command, configure, numbers, set_up  # noqa: E402
from mpirr_frames import in_c, is_the_programs, quietly, select_program_frame  # noqa: E402

FAILED = 2  # a StopReason of libcontrol/board.h
CALL_STOPS, CALL_STOP_BYTES = 1024, 8  # of mpirr_solo_calls, in libreplay/solo/log.c
REVERSE_COMMANDS = "continue", "finish", "next", "nexti", "step", "stepi"


def read_words(address: int, count: int) -> Tuple[int, ...]:
    memory = gdb.selected_inferior().read_memory(address, 8 * count)
    return struct.unpack(f"{count}Q", bytes(memory))


def is_forward() -> bool:
    return bool(gdb.parameter("exec-direction") == "forward")


class Stop(gdb.Breakpoint):
    """Where libsolo reports a failure, a divergence or the end of the extract."""

    def __init__(self) -> None:
        super().__init__("mpirr_solo_stop", internal=True)
        self.silent = True

    def stop(self) -> bool:
        return is_forward()


class CallStop(gdb.Breakpoint):
    """Where a call begins, as one in every CALL_STOPS does."""

    def __init__(self, solo: "Solo", call: int) -> None:
        self.address = (int(in_c("(unsigned long)&mpirr_solo_calls")) +
                        call % CALL_STOPS * CALL_STOP_BYTES)
        super().__init__(f"*{self.address:#x}", internal=True)
        self.silent = True
        self.solo = solo
        self.call = call

    def stop(self) -> bool:
        return is_forward() and self.solo.position()[1] >= self.call


class Solo(Debuggee):
    source = "extract"
    where_help = "Show the rank's latest MPI call."
    call_help = "Go to the start of an MPI call, ahead or behind"

    def __init__(self, setup: Dict[str, Any]) -> None:
        self.setup = setup
        self.run_help = ("Start the rank over, and run to the call of --from."
                         if setup["from"] else None)
        self.stop: Optional[Stop] = None
        self.call_stop: Optional[CallStop] = None
        self.wanted_call = 0  # until libsolo is loaded
        self.position_address = 0  # of mpirr_solo_position: a reason, a call and its name
        gdb.events.stop.connect(self.on_stop)
        gdb.events.new_objfile.connect(self.on_library)
        gdb.events.exited.connect(self.forget)
        gdb.events.clear_objfiles.connect(self.forget)

    def forget(self, event: object = None) -> None:
        self.position_address = 0
        self.aim(self.wanted_call)

    def on_library(self, event: Any) -> None:
        if str(event.new_objfile.filename).endswith("libsolo.so"):
            self.stop = self.stop or Stop()
            self.position_address = int(in_c("(unsigned long)&mpirr_solo_position"))
            self.aim(self.wanted_call)

    def aim(self, call: int) -> None:
        """Has the rank stop at that call, or at none if it is 0."""
        if self.call_stop:
            self.call_stop.delete()
        self.call_stop = CallStop(self, call) if call and self.position_address else None
        self.wanted_call = call

    def position(self) -> Tuple[int, int, str]:
        try:
            reason, call, name = read_words(self.position_address, 3)
        except gdb.MemoryError:
            return 0, 0, ""
        text = gdb.Value(name).cast(gdb.lookup_type("char").pointer()).string() if name else ""
        return reason, call, text

    def where(self) -> None:
        _, call, name = self.position()
        rank = f"Rank {self.setup['rank']} of {self.setup['size']}"
        gdb.write(f"{rank} is at call {call} of {self.setup['calls']} ({name}).\n" if call
                  else f"{rank} is before call 2.\n")

    def on_stop(self, event: object) -> None:
        hit = getattr(event, "breakpoints", ())
        is_watchpoint = any(each.type != gdb.BP_BREAKPOINT for each in hit)
        is_at_call = self.call_stop in hit
        if self.stop in hit or is_at_call or getattr(event, "stop_signal", None) == "0" or \
                (is_watchpoint and not is_the_programs(gdb.newest_frame())):
            self.where()
            if self.stop in hit and self.position()[0] == FAILED:
                gdb.write("It fails here.\n")
            select_program_frame()
        if is_at_call and self.call_stop:
            self.call_stop.enabled = False
            self.wanted_call = 0

    def restart(self) -> None:
        if gdb.selected_inferior().pid:
            quietly("with confirm off -- kill")
        self.wanted_call = self.setup["from"]
        self.forget()
        quietly("starti")

    def run_to_call(self, call: int) -> None:
        if not 2 <= call <= self.setup["calls"]:
            raise gdb.GdbError(f"Choose a call from 2 to {self.setup['calls']}.")
        if not gdb.selected_inferior().pid or (call <= self.position()[1] and
                                               not self.setup["server"]):
            self.restart()
        self.aim(call)
        if self.call_stop and self.setup["server"]:
            gdb.execute(f"monitor shortcut {self.call_stop.address:x} "
                        f"{self.position_address + 8:x} {call:x}")
        gdb.execute("with exec-direction forward -- continue")

    def origin(self, expression: str) -> None:
        """The trail ends at the last write, since the senders are not in an extract."""
        if not self.setup["server"]:
            raise gdb.GdbError("This session cannot go backwards; debug the record.")
        others = [point for point in gdb.breakpoints() if point.enabled]
        quietly(f"watch -l {expression}")
        watchpoint = gdb.breakpoints()[-1]
        try:
            for point in others:
                point.enabled = False
            gdb.execute("reverse-continue")
            if not watchpoint.hit_count:
                gdb.write("The rank has not changed it since here.\n")
            elif is_the_programs(gdb.newest_frame()):
                gdb.write("The rank stores it here.\n")
            else:
                gdb.write("That call brings it. To follow a message to its sender, use "
                          "'mpirr origin' on the record.\n")
        finally:
            watchpoint.delete()
            for point in others:
                point.enabled = True


def before_going_back() -> None:
    """gdb would try to pass a crash's signal, and does not tell the server which thread steps."""
    thread = gdb.selected_thread()
    if thread:
        gdb.execute("queue-signal 0")
        gdb.execute(f"monitor thread {thread.ptid[1]:x}")


def connect(server: str, program: str) -> None:
    configure("sysroot /", f"remote exec-file {program}", "remotetimeout 3600",
              "remote hardware-watchpoint-length-limit 32")
    quietly(f"target extended-remote {server}")
    for name in REVERSE_COMMANDS:
        gdb.execute(f"define hook-reverse-{name}\npython before_going_back()\nend")

    @command("mpirr history")
    def history(argument: str) -> None:
        """Show how much of the run can be gone back over, and where in it the rank is."""
        numbers(argument, "mpirr history", 0, 0)
        gdb.write(gdb.execute("monitor history", to_string=True) or "")


def quote(argument: str) -> str:
    """Both a shell and gdb's own splitting, for a server, take backslashes."""
    return re.sub(r"([^\w@%+=:,./-])", r"\\\1", argument) or "''"


def load(setup: Dict[str, Any]) -> None:
    program, *arguments = setup["command"]
    if setup["directory"]:
        gdb.execute(f"set cwd {setup['directory']}")
        if "/" in program:
            program = os.path.join(os.path.abspath(setup["directory"]), program)
    escaped = program.replace("\\", "\\\\").replace('"', '\\"')
    quietly(f'file "{escaped}"')
    redirection = f" < {setup['input']}" if setup["input"] and not setup["server"] else ""
    gdb.execute(f"set args {' '.join(map(quote, arguments))}{redirection}")
    gdb.execute("unset environment MPIRR_BOARD")
    for variable in setup["variables"]:
        gdb.execute(f"set environment {variable}", to_string=True)
    if setup["server"]:
        connect(setup["server"], program)


def begin(description: str) -> None:
    setup = json.loads(description)
    solo = Solo(setup)
    set_up(solo)
    load(setup)
    solo.restart()
    gdb.write(f"As recorded, {setup['summary']}.\nDebugging rank {setup['rank']} alone. ")
    if setup["from"]:
        gdb.write(f"Running to call {setup['from']}.\n")
        gdb.execute("continue")
    else:
        back = ", 'reverse-continue' to go back" if setup["server"] else ""
        gdb.write(f"Type 'continue' to run{back}, or 'help mpirr' for more.\n")
