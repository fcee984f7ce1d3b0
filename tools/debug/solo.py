"""Sets gdb up for a rank that runs alone, and for stepping backwards through it."""

import json
import os
import shlex
import struct
import sys
from typing import Any, Dict, Optional, Tuple

import gdb

sys.dont_write_bytecode = True
sys.path.insert(0, os.path.dirname(__file__))
from mpirr_commands import (Debuggee, configure, is_the_programs, quietly,  # noqa: E402
                            select_program_frame, set_up)

# StopReason in libcontrol/board.h.
REQUESTED, PARKED, FAILED, DIVERGED, OPENED = range(5)
AT_IGNORE, AT_SYSINFO_EHDR = 1, 33


def read_words(address: int, count: int) -> Tuple[int, ...]:
    memory = gdb.selected_inferior().read_memory(address, 8 * count)
    return struct.unpack(f"{count}Q", bytes(memory))


def write_word(address: int, value: int) -> None:
    gdb.selected_inferior().write_memory(address, struct.pack("Q", value))


def position_address() -> Optional[int]:
    """Of libsolo's mpirr_solo_position: the call to stop at, a reason, a call and its name."""
    if not gdb.selected_inferior().pid:
        return None
    try:
        return int(in_c("(unsigned long)&mpirr_solo_position"))
    except gdb.error:
        return None


def in_c(expression: str) -> gdb.Value:
    """The current frame may be Fortran's."""
    language = gdb.parameter("language")
    gdb.execute("set language c", to_string=True)
    try:
        return gdb.parse_and_eval(expression)
    finally:
        gdb.execute(f"set language {language}", to_string=True)


def hide_vdso() -> None:
    """At the first instruction. The vDSO's clocks use instructions that gdb cannot record."""
    address = int(gdb.newest_frame().read_register("sp")) + 8
    for _ in "arguments", "environment":
        while read_words(address, 1)[0]:
            address += 8
        address += 8
    while read_words(address, 1)[0]:
        if read_words(address, 1)[0] == AT_SYSINFO_EHDR:
            write_word(address, AT_IGNORE)
        address += 16


class Stop(gdb.Breakpoint):
    """Where libsolo reports to the debugger."""

    def __init__(self, solo: "Solo") -> None:
        super().__init__("mpirr_solo_stop", internal=True)
        self.silent = True
        self.solo = solo

    def stop(self) -> bool:
        reason = self.solo.position()[0]
        if reason == OPENED:
            self.solo.write_target()
        return reason != OPENED and gdb.parameter("exec-direction") == "forward"


class Solo(Debuggee):
    source = "extract"
    where_help = "Show the rank's latest MPI call."
    call_help = "Run to the start of an MPI call, and with --reverse record from it"

    def __init__(self, setup: Dict[str, Any]) -> None:
        self.stop: Optional[Stop] = None
        self.setup = setup
        self.record_from: int = setup["record_from"]
        self.run_help = ("Start the rank over, and run to the call where recording begins."
                         if self.record_from else None)
        self.target = 0
        gdb.events.stop.connect(self.on_stop)
        gdb.events.new_objfile.connect(self.on_library)

    def on_library(self, event: Any) -> None:
        if not self.stop and str(event.new_objfile.filename).endswith("libsolo.so"):
            self.stop = Stop(self)

    def position(self) -> Tuple[int, int, str]:
        address = position_address()
        reason, call, name = read_words(address + 8, 3) if address else (0, 0, 0)
        text = gdb.Value(name).cast(gdb.lookup_type("char").pointer()).string() if name else ""
        return reason, call, text

    def write_target(self) -> None:
        address = position_address()
        if address:
            write_word(address, self.target)

    def where(self) -> None:
        _, call, name = self.position()
        rank = f"Rank {self.setup['rank']} of {self.setup['size']}"
        gdb.write(f"{rank} is at call {call} of {self.setup['calls']} ({name}).\n" if call
                  else f"{rank} is before call 2.\n")

    def on_stop(self, event: object) -> None:
        hit = getattr(event, "breakpoints", ())
        if self.stop in hit:
            self.report(self.position()[0])
        elif getattr(event, "stop_signal", None) == "0" and gdb.current_recording():
            gdb.write("gdb stops before an instruction that it cannot record. A store to a bad "
                      "address is one: then this is the crash.\n")
        elif any(each.type != gdb.BP_BREAKPOINT for each in hit) and \
                not is_the_programs(gdb.newest_frame()):
            self.where()
            select_program_frame()

    def report(self, reason: int) -> None:
        self.where()
        if reason == FAILED:
            gdb.write("It fails here.\n")
        elif reason == REQUESTED:
            self.target = 0
            if self.record_from and not gdb.current_recording():
                # gdb records one thread, and MPI has others that wait in system calls.
                gdb.execute("set scheduler-locking on")
                gdb.execute("record full")
                gdb.write("Recording from here: 'continue' to the failure, 'watch -l' the bad "
                          "value, then 'reverse-continue'.\n")
        select_program_frame()

    def restart(self) -> None:
        if gdb.selected_inferior().pid:
            gdb.execute("set scheduler-locking replay")
            quietly("with confirm off -- kill")
        quietly("starti")
        if self.record_from:
            hide_vdso()
            self.target = self.record_from

    def run_to_call(self, call: int) -> None:
        if not 2 <= call <= self.setup["calls"]:
            raise gdb.GdbError(f"Choose a call from 2 to {self.setup['calls']}.")
        if self.record_from:
            self.record_from = call
        if call <= self.position()[1] or gdb.current_recording() or not gdb.selected_inferior().pid:
            self.restart()
        self.target = call
        self.write_target()
        gdb.execute("continue")


def load(setup: Dict[str, Any]) -> None:
    program, *arguments = setup["command"]
    if setup["directory"]:
        gdb.execute(f"set cwd {setup['directory']}")
        program = os.path.join(setup["directory"], program) if "/" in program else program
    escaped = program.replace("\\", "\\\\").replace('"', '\\"')
    quietly(f'file "{escaped}"')
    redirection = f" < {setup['input']}" if setup["input"] else ""
    gdb.execute(f"set args {' '.join(map(shlex.quote, arguments))}{redirection}")
    gdb.execute("unset environment MPIRR_BOARD")
    for variable in setup["variables"]:
        gdb.execute(f"set environment {variable}", to_string=True)


def begin(description: str) -> None:
    setup = json.loads(description)
    load(setup)
    solo = Solo(setup)
    set_up(solo)
    solo.restart()
    gdb.write(f"In the job, {setup['summary']}.\nDebugging rank {setup['rank']} alone. ")
    if not solo.record_from:
        gdb.write("Type 'continue' to run, or 'help mpirr' for more.\n")
        return
    configure("can-use-hw-watchpoints 0", "record full insn-number-max unlimited")
    gdb.write(f"Running to call {solo.record_from}.\n")
    gdb.execute("continue")
