"""Looks at ranks without running them: their frames, and `mpirr stacks` and `mpirr print`.

The ranks that the user's gdb does not hold are visited by other gdbs, which attach, look and leave.
So the user's inferiors and breakpoints stay as they are, and an IDE notices nothing.
"""

import filecmp
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from typing import Any, Dict, Iterable, Iterator, List, Optional, Tuple

import gdb

from mpirr_frames import (NOT_THE_PROGRAM, describe_stack, library_of, quietly, setting, spell,
                          split_stack)

Task = Dict[str, Any]  # empty for stacks; otherwise see value_task
Survey = Dict[Optional[int], Any]  # by rank; a rank alone is None

MOST_VISITORS = 8
NAME = re.compile(r"(?<![\w$.%'\"])(?<!->)(?<!::)[A-Za-z_]\w*")  # but not of a member

# The settings that decide what a visitor finds, and how it writes a value.
SHARED_SETTINGS = ("debug-file-directory", "solib-search-path", "output-radix", "print elements",
                   "print repeats")


def has_same_files(pid: int) -> bool:
    """Whether this host has the other's libraries, which gdb would otherwise fetch one by one."""
    with tempfile.TemporaryDirectory(prefix="mpirr-") as folder:
        try:
            quietly(f'remote get /etc/ld.so.cache "{folder}/cache"')
            quietly(f'remote get /proc/{pid}/maps "{folder}/maps"')
            with open(f"{folder}/maps", errors="replace") as maps:
                code = re.findall(r"^\S+ ..x. \S+ \S+ \S+ +(/.*)", maps.read(), re.MULTILINE)
            return filecmp.cmp(f"{folder}/cache", "/etc/ld.so.cache", shallow=False) and \
                all(map(os.path.exists, code))
        except (gdb.error, OSError):
            return False


def connect(process: Dict[str, Any]) -> None:
    """Attaches the selected inferior to a rank, as describe_rank in gdb.c gives it. One on another
    host has been given the socket of a gdbserver."""
    if process["is_remote"]:
        gdb.execute("maintenance set target-non-stop on")
        quietly(f"target extended-remote {process['socket']}")
        gdb.execute(f"set sysroot {'/' if has_same_files(process['pid']) else 'target:'}")
    quietly(f"attach {process['pid']}")


def detach() -> None:
    connection = gdb.selected_inferior().connection  # type: ignore[attr-defined]
    if gdb.selected_inferior().pid:
        quietly("detach")
    if connection and connection.is_valid() and connection.type == "extended-remote":
        quietly("disconnect")


@contextmanager
def keeping_selection() -> Iterator[None]:
    inferior, thread = gdb.selected_inferior().num, gdb.selected_thread()
    level = gdb.selected_frame().level() if thread else 0
    try:
        yield
    finally:
        if thread:
            thread.switch()
            frame: Any = gdb.newest_frame()
            for _ in range(level):
                frame = frame.older()
            frame.select()
        else:
            quietly(f"inferior {inferior}")


def program_threads() -> Iterator[None]:
    """Selects each in turn: the first, and those that are in MPI or in the executable."""
    threads = sorted(gdb.selected_inferior().threads(), key=lambda thread: thread.num)
    for thread in threads:
        thread.switch()
        call, frames = split_stack()
        if thread is threads[0] or call or not all(map(library_of, frames)):
            yield


def value_task(expression: str) -> Task:
    thread = gdb.selected_thread()
    return {"expression": expression, "thread": thread.global_num if thread else 0,
            "function": gdb.selected_frame().name() if thread else None}


def look_up(name: str, frame: gdb.Frame) -> Optional[gdb.Symbol]:
    try:
        block = frame.block()
    except RuntimeError:
        return gdb.lookup_global_symbol(name) or gdb.lookup_static_symbol(name)
    return gdb.lookup_symbol(name, block)[0]


def is_stray(symbol: gdb.Symbol) -> bool:
    """Where the program has no `step` or `state`, gdb finds one in libc or MPI."""
    if not symbol.symtab or not (symbol.is_variable or symbol.is_function):
        return False
    objfile = symbol.symtab.objfile
    return bool(NOT_THE_PROGRAM.search((objfile.owner or objfile).filename or ""))


def check_names(expression: str) -> None:
    for name in NAME.findall(expression):
        symbol = look_up(name, gdb.selected_frame())
        if symbol and is_stray(symbol):
            raise gdb.error(f'No symbol "{name}" in current context.')


def format_value(expression: str) -> str:
    check_names(expression)
    with setting("may-call-functions", "off"), setting("may-write-memory", "off"), \
            setting("print pretty", "off"):
        value = gdb.parse_and_eval(expression)
        value.fetch_lazy()
        if value.type.code == gdb.TYPE_CODE_FUNC:
            raise gdb.error(f'No variable "{expression}" in current context.')
        return str(value)


def scopes(task: Task) -> Iterator[gdb.Frame]:
    """Selects each in turn: the user's frame, those of the same function, and then all."""
    if task["thread"] == gdb.selected_thread().global_num:
        yield gdb.selected_frame()
    for is_strict in True, False:
        for _ in program_threads():
            for frame in split_stack()[1]:
                if not is_strict or frame.name() == task["function"]:
                    frame.select()
                    yield frame


def evaluate(task: Task) -> str:
    """In the first frame that knows the names. Another function's variable is marked as such."""
    expression = task["expression"]
    unknown = None
    for frame in scopes(task):
        try:
            text = format_value(expression)
        except gdb.error as error:
            text = f"<{str(error).rstrip('.')}>"
            if text.startswith(("<No symbol", "<No variable")):
                unknown = unknown or text
                continue
        symbols = (look_up(name, frame) for name in NAME.findall(expression))
        is_local = any(symbol and symbol.needs_frame for symbol in symbols)
        return f"{text}, in {frame.name()}" if is_local and frame.name() != task["function"] \
            else text
    return unknown or "(outside the program's code)"


def examine(task: Task) -> Any:
    """Of the selected inferior: a list of stacks, or a text."""
    if not gdb.selected_inferior().pid:
        return "(has exited)"
    with keeping_selection():
        return evaluate(task) if task else [describe_stack() for _ in program_threads()]


def visit(path: str) -> None:
    """What a visiting gdb runs. The file has its orders, and gets its results."""
    with open(path) as file:
        orders = json.load(file)
    results = []
    for process in orders["processes"]:
        try:
            connect(process)
        except gdb.error as error:
            is_gone = process["has_finished"] or "No such process" in str(error)
            results.append("(has exited)" if is_gone else f"(cannot be reached: {error})")
            continue
        try:
            results.append(examine(orders["task"]))
        finally:
            detach()
    with open(path, "w") as file:
        json.dump(results, file)


def start_visitor(task: Task, processes: List[Dict[str, Any]], path: str) -> Any:
    with open(path, "w") as file:
        json.dump({"task": dict(task, thread=0) if task else {}, "processes": processes}, file)
    words = [os.readlink("/proc/self/exe"), "-batch", "-nx"]
    for name in SHARED_SETTINGS:
        words += ["-iex", f"set {name} {spell(gdb.parameter(name))}"]
    script = ("import sys; sys.dont_write_bytecode = True; "
              f"sys.path.insert(0, {os.path.dirname(__file__)!a}); "
              f"import mpirr_ranks; mpirr_ranks.visit({path!a})")
    return subprocess.Popen([*words, "-ex", f"python {script}"], stdin=subprocess.DEVNULL,
                            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                            start_new_session=True)


def survey(task: Task, processes: List[Dict[str, Any]], held: Dict[int, int]) -> Survey:
    """`held` has the inferiors of this gdb, by rank."""
    results: Survey = {process["rank"]: "(has not started)" for process in processes}
    others = [each for each in processes if each["address"] and each["rank"] not in held]
    count = min(len(others), MOST_VISITORS, len(os.sched_getaffinity(0)))
    if len(others) > 8 * count:
        print(f"Looking at {len(processes)} ranks; Ctrl-C gives up.", file=sys.stderr, flush=True)
    with tempfile.TemporaryDirectory(prefix="mpirr-") as folder, ExitStack() as cleanup:
        visitors = []
        for index in range(count):
            visitors.append(start_visitor(task, others[index::count], f"{folder}/{index}"))
            cleanup.callback(visitors[-1].wait)
            cleanup.callback(visitors[-1].terminate)
        with keeping_selection():
            for rank, number in sorted(held.items(),
                                       key=lambda item: item[1] != gdb.selected_inferior().num):
                if number != gdb.selected_inferior().num:
                    quietly(f"inferior {number}")
                results[rank] = examine(task)
        for index, visitor in enumerate(visitors):
            while visitor.poll() is None:
                pause()
            with open(f"{folder}/{index}") as file:
                found = json.load(file)
            for place, process in enumerate(others[index::count]):
                results[process["rank"]] = found[place] if isinstance(found, list) \
                    else "(gdb has failed on it)"
    return results


def pause() -> None:
    """Raises KeyboardInterrupt after a Ctrl-C, whether gdb or Python has taken it."""
    time.sleep(0.02)
    gdb.execute("echo", to_string=True)


def name_ranks(ranks: Iterable[Optional[int]]) -> str:
    numbers = sorted({rank for rank in ranks if rank is not None})
    runs: List[List[int]] = []
    for rank in numbers:
        if runs and runs[-1][1] == rank - 1:
            runs[-1][1] = rank
        else:
            runs.append([rank, rank])
    text = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)
    return "this rank" if not numbers else f"rank {text}" if len(numbers) == 1 else f"ranks {text}"


def print_rows(rows: List[Tuple[str, str]], indent: str = "") -> None:
    width = min(max(len(label) for label, _ in rows), 24)
    for label, text in rows:
        gdb.write(f"{indent}{label:{width}}  {text}\n")


def print_values(results: Survey, indent: str = "") -> None:
    groups: Dict[str, List[Optional[int]]] = {}
    for rank in sorted(results, key=lambda rank: rank or 0):
        groups.setdefault(results[rank], []).append(rank)
    print_rows([(name_ranks(ranks), text) for text, ranks in groups.items()], indent)


def merge(stacks: List[Tuple[Optional[int], List[str]]], depth: int,
          above: str) -> Iterator[Tuple[str, str]]:
    """A frame is labelled with its ranks where the stacks part."""
    branches: Dict[str, List[Tuple[Optional[int], List[str]]]] = {}
    for rank, stack in stacks:
        if depth < len(stack):
            branches.setdefault(stack[depth], []).append((rank, stack))
    for frame, members in branches.items():
        label = name_ranks(rank for rank, _ in members)
        yield label if label != above or len(branches) > 1 else "", "  " * depth + frame
        yield from merge(members, depth + 1, label)


def print_stacks(results: Survey) -> None:
    stacks = [(rank, stack or ["(outside the program's code)"])
              for rank in sorted(results, key=lambda rank: rank or 0)
              for stack in ([[results[rank]]] if isinstance(results[rank], str) else results[rank])]
    print_rows(list(merge(stacks, 0, "")))
