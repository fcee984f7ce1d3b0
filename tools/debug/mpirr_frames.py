"""A thread's frames as the user thinks of them: the program's, and the MPI call that it is in."""

import os
import re
from contextlib import contextmanager
from itertools import takewhile
from typing import Iterator, List, Optional, Tuple

import gdb

MOST_FRAMES = 1000

# Where the frames between the program and a stop come from.
NOT_THE_PROGRAM = re.compile(
    r"/(lib(replay|solo|taps|mpi|mpich|mpichfort|mpifort|mpi_\w+|c|m|pthread|gfortran|stdc\+\+"
    r"|gomp|omp|iomp5|gcc_s)(-[\d.]+)?|ld-linux[\w-]*)\.so[^/]*$")
MPI_CALL = re.compile(r"P?(MPIX?_[A-Z]\w*)$")
FORTRAN_FILE = re.compile(r"\.f(or|tn|\d\d)?$", re.IGNORECASE)
INTERPRETER = re.compile(r"/libpython[^/]*$|/mpi4py/[^/]*$|^$")


def quietly(command: str) -> None:
    gdb.execute(f"with suppress-cli-notifications on -- {command}", to_string=True)


@contextmanager
def setting(name: str, value: str) -> Iterator[None]:
    before = spell(gdb.parameter(name))
    gdb.execute(f"set {name} {value}", to_string=True)
    try:
        yield
    finally:
        gdb.execute(f"set {name} {before}", to_string=True)


def spell(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "unlimited" if value is None else str(value)


def in_c(expression: str) -> gdb.Value:
    """The current frame may be Fortran's."""
    with setting("language", "c"):
        return gdb.parse_and_eval(expression)


def library_of(frame: gdb.Frame) -> str:
    return gdb.solib_name(int(frame.pc())) or ""


def is_in_executable(frame: gdb.Frame) -> bool:
    """Even in a stripped one. A library's sections have its name after them."""
    spans = re.findall(r"(0x\w+) - (0x\w+) is \.text$", gdb.execute("info files", to_string=True),
                       re.MULTILINE)
    return any(int(start, 16) <= int(frame.pc()) < int(end, 16) for start, end in spans)


def is_the_programs(frame: gdb.Frame) -> bool:
    """The trampolines of patched system calls are in no file, and have no name."""
    library = library_of(frame)
    return not NOT_THE_PROGRAM.search(library) and \
        bool(library or frame.name() or is_in_executable(frame)) and \
        frame.type() != gdb.SIGTRAMP_FRAME and not (frame.name() or "").startswith("__vdso")


def is_start_up(frame: gdb.Frame) -> bool:
    """gdb goes past a Fortran program's own frame or not, by which symbols it has read."""
    source = frame.find_sal().symtab
    return frame.name() == "_start" or (frame.name() == "main" and source is not None and
                                        bool(FORTRAN_FILE.search(source.filename)))


def all_frames() -> List[gdb.Frame]:
    frames: List[gdb.Frame] = []
    frame: Optional[gdb.Frame] = gdb.newest_frame()
    while frame and len(frames) < MOST_FRAMES and not (frames and is_start_up(frame)):
        frames.append(frame)
        try:
            frame = frame.older()
        except gdb.error:
            break
    return frames


def split_stack() -> Tuple[Optional[str], List[gdb.Frame]]:
    """The MPI call that the thread is in, and the program's frames, innermost first.

    MPI's own frames may be in any library. So below a call, only the executable's count.
    """
    call = None
    frames: List[gdb.Frame] = []
    for frame in all_frames():
        named = MPI_CALL.match(frame.name() or "")
        if named and not is_the_programs(frame):
            if all(library_of(inner) for inner in frames):
                call, frames = named.group(1), []
        elif is_the_programs(frame):
            frames.append(frame)
    return call, frames


def describe_frame(frame: gdb.Frame, line: Optional[gdb.Symtab_and_line] = None) -> str:
    line = line or frame.find_sal()
    name = frame.name() or "??"
    if line.symtab:
        return f"{name} ({os.path.basename(line.symtab.filename)}:{line.line})"
    return f"{name} ({os.path.basename(library_of(frame))})" if library_of(frame) else name


def python_frames(frames: List[gdb.Frame]) -> List[str]:
    """Innermost first. Only the thread itself can list them, so this calls a function in it."""
    if not any("PyEval_Eval" in (frame.name() or "") for frame in frames):
        return []
    try:
        with setting("scheduler-locking", "on"), setting("unwindonsignal", "on"), \
                setting("may-call-functions", "on"):
            text = in_c("((char *(*)(void))mpirr_python_frames)()").string(errors="replace")
    except gdb.error:
        return []
    rows = (row.split("\t", 2) for row in text.splitlines())
    return [f"{row[0]} ({os.path.basename(row[2])}:{row[1]})" for row in rows if len(row) == 3]


def describe_stack() -> List[str]:
    """Outermost first. Python's frames take the place of the interpreter's and all outside it."""
    call, frames = split_stack()
    scripted = python_frames(frames)
    if scripted:
        frames = list(takewhile(lambda frame: not INTERPRETER.search(library_of(frame)), frames))
    places = [describe_frame(frame) for frame in frames] + scripted
    return [*reversed(places), *([call] if call else [])]


def select_program_frame() -> None:
    for frame in split_stack()[1][:1]:
        frame.select()
    gdb.execute("frame")
