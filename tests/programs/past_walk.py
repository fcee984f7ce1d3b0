"""For gdb, on past.c. The first run forward says what each stop looks like. Then every way back to
a stop, and a seeded walk among them, must show the same registers and memory."""

import os
import random
import zlib

import gdb

REGISTERS = ["rip", "rsp", "rax", "rbx", "rdx", "rsi", "rdi", "rbp", "r8", "r9", "r10", "r12",
             "r13", "r14", "r15", "xmm0", "xmm1"]


def do(command):
    with open(os.environ["WALK_LOG"], "a") as log:
        print(command, file=log)
    return gdb.execute(f"with suppress-cli-notifications on -- {command}", to_string=True)


def number(name):
    return int(gdb.parse_and_eval(name))


def state():
    frame = gdb.newest_frame()
    read = gdb.selected_inferior().read_memory
    return {"thread": gdb.selected_thread().ptid[1],
            "cells": zlib.crc32(read(number("(long)cells"), number("sizeof cells"))),
            "stack": zlib.crc32(read(int(frame.read_register("rsp")), 256)),
            **{name: number(name) for name in ("marks", "watched", "hot")},
            **{name: str(frame.read_register(name)) for name in REGISTERS}}


def check(wanted, what):
    now = state()
    differences = {key: (now[key], wanted[key]) for key in now if now[key] != wanted[key]}
    assert not differences, (what, now["rip"], differences)


def step_back_and_forth(count):
    """Other threads may run within a step, and leave this one where it was."""
    for point in gdb.breakpoints():
        point.enabled = False
    trail = []
    while len(trail) < count and "syscall" not in do(f"x/i {gdb.newest_frame().pc() - 2}"):
        trail.append(state())
        do("reverse-stepi")
        assert state() != trail[-1], "a step back went nowhere"
    for wanted in reversed(trail):
        do("stepi")
        check(wanted, "a step forward again")
    for point in gdb.breakpoints():
        point.enabled = True


def walk(seed, moves):
    choose = random.Random(seed)
    do("tbreak main")
    do("continue")
    do("break *mark")
    do("watch watched")
    do("break MPI_Finalize")
    stops = []
    while not stops or gdb.newest_frame().name() != "MPI_Finalize":
        do("continue")
        stops.append(state())
    is_store = [stop["watched"] != before["watched"]
                for stop, before in zip(stops, [{"watched": 0}, *stops])]

    def go_back(to):
        """A watchpoint stops before the store, and on its way forward again after it."""
        if is_store[to + 1]:
            do("reverse-continue")
        do("reverse-continue")
        if is_store[to]:
            assert number("watched") == (stops[to - 1]["watched"] if to else 0), to
            do("continue")
        check(stops[to], f"going back to stop {to}")

    for at in reversed(range(len(stops) - 1)):
        go_back(at)
        if choose.random() < 0.3:
            step_back_and_forth(choose.randrange(1, 12))
    for _ in range(moves):
        if at and (at == len(stops) - 1 or choose.random() < 0.3):
            at -= 1
            go_back(at)
        else:
            at += 1
            do("continue")
            check(stops[at], f"going on to stop {at}")
        if choose.random() < 0.3:
            step_back_and_forth(choose.randrange(1, 30))
    do("delete")
    do("reverse-continue")
    assert gdb.newest_frame().name() == "_start", gdb.newest_frame().name()
    print(f"walked over {len(stops)} stops")


walk(int(os.environ["WALK_SEED"]), int(os.environ["WALK_MOVES"]))
