"""The commands that go to an earlier moment of any rank: `mpirr origin`, `sender` and `output`.

Each step asks one question of a new replay, which runs without gdb (libcontrol/search.h). The last
replay waits at the answer, and gdb attaches to it there.
"""

import math
import re
import struct
import sys
import time
from abc import ABC, abstractmethod
from array import array
from contextlib import contextmanager
from typing import Any, Callable, Dict, Iterator, List, NamedTuple, Optional

import gdb

from mpirr_frames import (describe_frame, in_c, python_frames, select_program_frame, setting,
                          split_stack)
from mpirr_ranks import check_names, pause, print_values

Fields = Dict[str, Any]

VALUE_SIZE, PATTERN_SIZE, RED_ZONE = 8, 255, 128  # as in libcontrol/search.h
REGISTERS = "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15".split()
FATAL_SIGNALS = {"SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGABRT"}
SECONDS_BETWEEN_REPORTS, SECONDS_OF_GRACE = 5, 1
TRIES = 3

# Making such a store again changes nothing.
PLAIN_STORE = re.compile(r"v?mov\w*\s+(%\w+|\$\w+),\S*\)(\s+#.*)?$")


class Job(ABC):
    """What a Tracer needs of the replay."""

    @abstractmethod
    def ask(self, question: str, **fields: Any) -> Fields:
        """Asks `mpirr debug`, by default about the selected rank."""

    @abstractmethod
    def rank(self) -> int:
        """The selected one."""

    @abstractmethod
    def let_go(self) -> None:
        """Detaches from all ranks."""

    @abstractmethod
    def add(self, rank: int, alone: bool = False) -> None:
        """Attaches to a rank."""

    @abstractmethod
    def restart(self) -> None:
        """Starts over, and attaches."""


class Lost(Exception):
    """A search has no answer. The text says why."""


class Clue(NamedTuple):
    """At a moment of a rank, a cell holds the value."""

    rank: int
    moment: Fields
    cell: str
    value: bytes


def read(address: int, size: int) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(address, size))


def value_of(finding: Fields) -> bytes:
    return bytes.fromhex(finding["value"])[:finding["size"]]


def at_call(number: int, word: str = "at") -> str:
    return f"{word} call {number}" if number else "before call 1"


def lvalue(expression: str) -> gdb.Value:
    check_names(expression)
    value = gdb.parse_and_eval(expression)
    if value.type.strip_typedefs().code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
        value = value.referenced_value()
    if value.is_optimized_out:
        raise gdb.GdbError(f"{expression} has been optimised out; try what it was computed from.")
    if value.address is None or value.type.code == gdb.TYPE_CODE_FUNC:
        raise gdb.GdbError(f"{expression} is not in memory. Ask about a variable that it was "
                           "computed or loaded from.")
    kind = value.type.strip_typedefs().code
    is_number = kind in (gdb.TYPE_CODE_FLT, gdb.TYPE_CODE_COMPLEX, gdb.TYPE_CODE_INT)
    if not value.type.sizeof or (value.type.sizeof > VALUE_SIZE and not is_number):
        raise gdb.GdbError(f"{expression} has {value.type.sizeof} bytes. Ask about one element or "
                           f"member, of 1 to {VALUE_SIZE}.")
    return value


def find_allocation(names: bytes, entry_size: int, address: int) -> str:
    """The newest entry of the rank's table that holds the address."""
    start, capacity = struct.unpack_from("2Q", names)
    table = read(start, capacity * entry_size) if capacity else b""
    words = array("Q", table)
    step = entry_size // 8
    found = [(words[index * step + 2], index * entry_size)
             for index, (block, size) in enumerate(zip(words[0::step], words[1::step]))
             if block <= address < block + size]
    return table[max(found)[1]:][:entry_size].hex() if found else ""


def instruction_before(pc: int) -> Optional[Fields]:
    """None where that cannot be told, or is not the one that has just run."""
    start = gdb.find_pc_line(pc - 1).pc
    if not start:
        return None
    with setting("disassembly-flavor", "att"):
        code: List[Any] = gdb.selected_frame().architecture().disassemble(start, pc)
    is_whole = len(code) > 1 and code[-1]["addr"] == pc and not code[-1]["asm"].startswith("rep")
    return dict(code[-2]) if is_whole else None


class Tracer:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.landing: Fields = {}  # what is known of where a search has left the rank
        self.crashed_rank = -1
        self.contributions: Dict[int, Clue] = {}
        self.spell: Callable[[bytes], str] = bytes.hex
        gdb.events.stop.connect(self.on_stop)

    def on_stop(self, event: object) -> None:
        self.forget()
        if getattr(event, "stop_signal", None) in FATAL_SIGNALS:
            self.crashed_rank = self.job.rank()

    def forget(self) -> None:
        self.landing = {}
        self.crashed_rank = -1

    def landing_here(self) -> Fields:
        return self.landing if self.landing.get("rank") == self.job.rank() else {}

    @contextmanager
    def searching(self) -> Iterator[None]:
        """Whatever happens, gdb has a rank afterwards."""
        self.job.let_go()
        try:
            yield
        except KeyboardInterrupt:
            self.job.restart()
            raise gdb.GdbError("Interrupted. The replay is back at its start.") from None
        except Lost as problem:
            self.job.restart()
            raise gdb.GdbError(f"{problem} The replay is back at its start.") from None

    def run(self, question: Fields, is_enough: Callable[[List[Fields]], bool]) -> List[Fields]:
        """Replays until the final findings are enough, or to the end.

        The verdict may come before a rank has stopped: another has diverged, or this one has no
        more calls to make. Only the user's own stop may lie in a loop that never ends.
        """
        self.job.ask("restart", search=question)
        report = time.monotonic() + SECONDS_BETWEEN_REPORTS
        calls, moved = 0, time.monotonic()
        while True:
            pause()
            reply = self.job.ask("findings")
            findings: List[Fields] = reply["findings"]
            for finding in findings:
                if finding["state"] == "failed":
                    raise Lost(f"Rank {finding['rank']} cannot tell: {finding['text']}.")
            if is_enough([each for each in findings if each["state"] == "done"]):
                return findings
            if reply["calls"] != calls or (reply["is_computing"] and "visit" not in question):
                calls, moved = reply["calls"], time.monotonic()
            if reply["is_over"] and time.monotonic() > moved + SECONDS_OF_GRACE:
                if not reply["is_faithful"]:
                    raise Lost("The search's replay did not keep to the record.")
                return findings
            if time.monotonic() > report:
                report = time.monotonic() + SECONDS_BETWEEN_REPORTS
                hits = f", {reply['hits']} stores seen" if reply["hits"] else ""
                print(f"Searching: {reply['calls']} of {reply['total']} calls{hits}; Ctrl-C gives "
                      "up.", file=sys.stderr, flush=True)

    def ask_rank(self, action: str, rank: int, *parts: Fields) -> Fields:
        question = {"action": action, "rank": rank}
        for part in parts:
            question.update(part)
        findings = self.run(question, bool)
        if not findings:
            raise Lost(f"Rank {rank} did not come to the same point in another replay.")
        return findings[0]

    def land(self, rank: int, moment: Fields, *parts: Fields) -> Fields:
        finding = self.ask_rank("land", rank, moment, *parts)
        self.job.add(rank, alone=True)
        for thread in gdb.selected_inferior().threads():
            if finding["thread_id"] in thread.ptid[1:]:
                thread.switch()
        if finding["pc"]:
            self.set_pc(finding["pc"])
        else:
            self.landing = {"moment": moment, "rank": rank}
        return finding

    @staticmethod
    def set_pc(pc: int) -> None:
        in_c(f"$pc = {pc:#x}")

    def show_place(self, detail: str = "") -> None:
        gdb.write(f"gdb is now on rank {self.job.rank()}{detail}.\n")
        select_program_frame()

    def sender(self) -> None:
        reply = self.job.ask("sender")
        gdb.write(reply["text"])
        with self.searching():
            finding = self.land(reply["sender"], {"moment": reply["moment"]})
        gdb.write(f"Rank {reply['sender']} sent it by {finding['function']} "
                  f"{at_call(finding['call'])}, in {finding['place']}.\n")
        self.show_place()

    def output(self, pattern: str) -> None:
        if len(pattern.encode(errors="replace")) > PATTERN_SIZE:
            raise gdb.GdbError(f"A pattern may have at most {PATTERN_SIZE} bytes.")
        self.job.ask("check", pattern=pattern)
        rank = self.job.rank()
        line = self.landing_here().get("moment", {}).get("line", 0)
        question = {"action": "match", "rank": -1, "pattern": pattern, "line": line, "own": rank,
                    "from": 0 if line else self.job.ask("position")["calls"]}
        with self.searching():
            findings = self.run(question, lambda done: any(each["rank"] == rank for each in done))
            if not findings:
                raise Lost("No rank printed such a line.")
            chosen = min(findings, key=lambda each: (each["rank"] != rank, each["rank"]))
            finding = self.land(chosen["rank"], {"line": chosen["line"]})
        text = re.sub(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]", "?", finding["text"])
        gdb.write(f"Rank {chosen['rank']} prints this {at_call(finding['call'], 'after')}, in "
                  f"{finding['place']}:\n  {text}\n")
        if finding["is_buffered"]:
            gdb.write("Later lines are written with it, so it may have waited in a buffer.\n")
        self.show_place()

    def whereabouts(self, position: Fields, pc: int) -> Fields:
        here = {key: position[key] for key in ("calls", "events", "is_in_call", "is_at_end")}
        here["is_at_end"] |= self.crashed_rank == self.job.rank()
        frame = gdb.newest_frame()
        registers = [int(frame.read_register(name)) % 2 ** 64 for name in REGISTERS]
        here["registers"] = struct.pack("16Q", *registers).hex()
        here["visit"] = pc or int(frame.pc())
        try:
            here["stack"] = read(registers[7] - RED_ZONE, position["stack_size"]).hex()
        except gdb.MemoryError:
            pass
        return here

    def first_clue(self, expression: str) -> Clue:
        if not gdb.selected_inferior().pid:
            raise gdb.GdbError("The rank has exited; 'mpirr restart' starts over.")
        if "x86-64" not in gdb.selected_frame().architecture().name():
            raise gdb.GdbError("mpirr can watch memory only on x86-64.")
        value = lvalue(expression)
        address = int(value.address)
        data = read(address, min(value.type.sizeof, VALUE_SIZE))
        self.remember_type(value.type)
        landing = self.landing_here()

        # gdb is at a store that has been made, so the question is about the value before it.
        skip = address - landing.get("address", 0)
        is_stored = "old_value" in landing and 0 <= skip <= len(landing["old_value"]) - len(data)
        if is_stored:
            data = landing["old_value"][skip:skip + len(data)]
        gdb.write(f"{expression} = {self.spell(data)}{' before this store' if is_stored else ''}\n")

        position = self.job.ask("position")
        names = read(position["names"], position["names_size"])
        cell = self.job.ask("cell", address=address, names=names.hex(),
                            allocation=find_allocation(names, position["allocation_size"], address))
        if cell["is_fixed"] and "No symbol" in gdb.execute(f"info symbol {address}",
                                                           to_string=True):
            gdb.write("That is not static, from malloc or on the main stack. The answer holds "
                      "only if it has the same address in every replay.\n")
        moment = landing.get("moment") or self.whereabouts(
            position, landing["pc"] if is_stored else 0)
        return Clue(self.job.rank(), moment, cell["cell"], data)

    def remember_type(self, kind: gdb.Type) -> None:
        """The type may not outlive the process."""
        kind = kind.strip_typedefs()
        size = kind.sizeof
        layout = None
        if kind.code == gdb.TYPE_CODE_FLT:
            layout = {4: "f", 8: "d"}.get(size)
        elif kind.code in (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_ENUM, gdb.TYPE_CODE_BOOL,
                           gdb.TYPE_CODE_CHAR):
            layout = {1: "b", 2: "h", 4: "i", 8: "q"}.get(size)
            if layout and int(gdb.Value(b"\xff" * size, kind)) > 0:
                layout = layout.upper()

        def spell(data: bytes) -> str:
            if not layout or len(data) != size:
                return f"0x{data[::-1].hex()}"
            number, = struct.unpack(layout, data)
            return f"{number:.9g}" if layout == "f" else repr(number)
        self.spell = spell

    def origin(self, expression: str) -> None:
        clue = self.first_clue(expression)
        with self.searching():
            self.follow(clue)

    def contribution(self, rank: int) -> None:
        if not self.contributions:
            raise gdb.GdbError("'mpirr origin' has not met a reduction.")
        if rank not in self.contributions:
            raise gdb.GdbError(f"Rank {rank} did not contribute to that reduction.")
        with self.searching():
            self.follow(self.contributions[rank])

    def follow(self, clue: Clue) -> None:
        step: Optional[Clue] = clue
        while step:
            clue = step
            try:
                step = self.step_back(clue)
            except Lost as problem:
                if "visit" in clue.moment:
                    raise
                self.land(clue.rank, clue.moment)
                self.show_place()
                raise gdb.GdbError(f"The trail ends here. {problem}") from None

    def last_write(self, clue: Clue) -> Fields:
        """The finding, with the `cell` that was watched for it."""
        extra = {"cell": clue.cell, "value": clue.value.hex(), "from": 0, "is_patient": False}
        moves = 0
        while True:
            finding = self.ask_rank("watch", clue.rank, clue.moment, extra)
            if finding["address"] not in (0, finding["watched"]):
                moves += 1
                if moves == TRIES:
                    raise Lost(f"Rank {clue.rank}'s buffer is at another place in each replay.")
                extra["cell"] = finding["cell"]
            elif finding["has_given_up"]:
                extra.update({"from": finding["write"]["from"], "is_patient": True})
            elif finding["candidates"] > 1 and "pc" not in extra and \
                    not clue.moment.get("is_in_call"):
                extra.update({"pc": clue.moment["visit"], "is_patient": True})
            else:
                return dict(finding, cell=extra["cell"])

    def step_back(self, clue: Clue) -> Optional[Clue]:
        """Prints how the cell got its value. Returns the next clue, or lands."""
        finding = self.last_write(clue)
        self.warn(clue, finding)
        write = finding["write"]
        kind, function = write["kind"], write["function"]
        value = clue.value[write["skip"]:write["skip"] + write["size"]]
        self.note_part(clue.value, value)
        who, when = f"  rank {clue.rank}", at_call(write["call"], "after")
        there = {"moment": write["moment"]}
        if kind == "store":
            self.land_at_store(clue, finding)
            return None
        if kind == "copy":
            gdb.write(f"{who} copied it by {function} {when}, in {write['place']}\n")
            return Clue(clue.rank, there, write["source_cell"], value)
        if kind == "message":
            gdb.write(f"{who} received it from rank {write['sender']} by {function}, in "
                      f"{write['place']}, complete {at_call(write['call'])}\n")
            return self.find_sent(write, value)
        if kind == "reduction":
            gdb.write(f"{who} got it from {function}, in {write['place']}, complete "
                      f"{at_call(write['call'])}. The contributions were:\n")
            chosen = self.find_contributions(write, value)
            if chosen:
                return chosen
        else:
            gdb.write(f"{who} " + {
                "none": "has had it from the start: nothing has written it",
                "leftover": "has never written it: it was left on the stack",
                "allocated": f"has never written it since {function} {when}, in {write['place']}",
                "input": f"read it by {function} {when}, in {write['place']}",
                "mpi": f"had it written by MPI during {function} {at_call(write['call'])}, in "
                       f"{write['place']}, but by no message or collective that had completed",
                "unseen": f"had it written by the kernel or another process, by call "
                          f"{write['call']} or just after it",
            }[kind] + "\n")
        if kind in ("none", "leftover", "unseen"):
            there = clue.moment
        if "visit" in there:
            self.job.restart()
            gdb.write("The replay is back at its start.\n")
        else:
            self.land(clue.rank, there)
            self.show_place()
        return None

    @staticmethod
    def warn(clue: Clue, finding: Fields) -> None:
        if finding["is_pending"]:
            gdb.write("  (A receive into it has begun and is not complete, so it may change at any "
                      "time.)\n")
        if finding["is_exposed"]:
            gdb.write("  (It is in a window or a partitioned receive. Data that came that way and "
                      "did not change it is not seen.)\n")
        if "visit" not in clue.moment:
            return
        if finding["candidates"] > 1:
            gdb.write("  (This stop cannot be told from others like it. Of "
                      f"{finding['candidates']} writes of this value, this is the last.)\n")
        elif finding["is_threaded"] or (finding["state"] != "done" and
                                        not clue.moment["is_in_call"]):
            gdb.write("  (This stop cannot be found again exactly. If the same value was written "
                      "twice near it, this may be the wrong one.)\n")

    @staticmethod
    def note_part(whole: bytes, part: bytes) -> None:
        if len(part) < len(whole):
            gdb.write(f"  (Only {len(part)} of its {len(whole)} bytes came this way.)\n")

    def find_sent(self, write: Fields, value: bytes) -> Clue:
        rank, moment = write["sender"], {"moment": write["source_moment"]}
        finding = self.ask_rank("locate", rank, moment, {"value": value.hex()})
        sent = value_of(finding)
        gdb.write(f"  rank {rank} sent it by {finding['function']} {at_call(finding['call'])}, in "
                  f"{finding['place']}\n")
        if not sent:
            raise Lost("Its buffer cannot be read; it may be on a GPU.")
        if not value.startswith(sent):
            raise Lost(f"But what it sent was {self.spell(sent)}: a buffer was changed while the "
                       "message was under way, or the value differs between replays.")
        self.note_part(value, sent)
        return Clue(rank, moment, finding["cell"], sent)

    def find_contributions(self, write: Fields, result: bytes) -> Optional[Clue]:
        """Returns the only one that is the result, or that is not finite when that is not."""
        moment = {"moment": write["source_moment"]}
        findings = self.run({"action": "locate", "rank": -1, "value": result.hex(), **moment},
                            lambda done: len(done) >= write["sender"])
        if len(findings) < write["sender"]:
            raise Lost(f"Only {len(findings)} of {write['sender']} could be found.")
        self.contributions = {each["rank"]: Clue(each["rank"], moment, each["cell"], value_of(each))
                              for each in findings}
        print_values({each["rank"]: f"{self.spell(value_of(each))}, in {each['place']}"
                      for each in findings}, indent="    ")

        def is_finite(data: bytes) -> bool:
            return self.spell(data).startswith("0x") or math.isfinite(float(self.spell(data)))
        alike = [clue for clue in self.contributions.values()
                 if clue.value == result or not (is_finite(result) or is_finite(clue.value))]
        if len(alike) == 1:
            gdb.write(f"  rank {alike[0].rank} alone gave such a value; 'mpirr contribution RANK' "
                      "follows another\n")
            return alike[0]
        gdb.write("  'mpirr contribution RANK' follows one\n")
        return None

    def land_at_store(self, clue: Clue, found: Fields) -> None:
        write = found["write"]
        finding = self.land(clue.rank, {"moment": write["moment"]}, {
            "cell": found["cell"], "value": clue.value.hex(), "from": write["from"],
            "is_patient": True})
        if not bytes.fromhex(finding["value"]).startswith(clue.value):
            raise Lost(f"Rank {clue.rank} stored another value in another replay.")

        # A watchpoint fires after its instruction, which may be in the next line.
        pc = finding["pc"]
        store = instruction_before(pc)
        if store and PLAIN_STORE.match(store["asm"]):
            self.set_pc(store["addr"])
        frames = split_stack()[1] or [gdb.newest_frame()]
        is_past = frames[0].level() == 0 and int(frames[0].pc()) == pc and store
        place = describe_frame(frames[0], gdb.find_pc_line(pc - 1) if is_past else None)
        place = next(iter(python_frames(frames)), place)
        gdb.write(f"  rank {clue.rank} stored it {at_call(finding['call'], 'after')}, in {place}\n")
        self.show_place(", just after that store" if is_past else "")
        self.landing = {"rank": clue.rank, "address": finding["watched"],
                        "pc": store["addr"] if store else pc,
                        "old_value": bytes.fromhex(write["old_value"])[:len(clue.value)]}
