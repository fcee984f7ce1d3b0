"""A hang of threads is found, and told with each thread's line and the cycle of their waits."""

import re

from harness import compiler


def at(mark):
    """The pattern of the place that stuck.c marks so."""
    number, = compiler.lines_with("stuck.c", f"/* at {mark} */\n")
    return rf", at \S+ \(stuck\.c:{number}\)"


def hang(case, *patterns):
    """The recording, `info` and a replay all give the report. Returns the JSON."""
    case.record("--hang-timeout", "0.5", status=124).expect(*patterns)
    case.mpirr("info", "record").expect(*patterns, stream="stdout")
    replayed = case.replay(timing=0, patience=None, status=124).expect(*patterns)
    assert "left the record" not in replayed.stderr and "may differ" not in replayed.stderr
    assert not list(case.dir.glob("record/*.threads"))
    return case.info()


def many(case):
    count = int(case.arguments[1])
    last = f"main.{2 * count}: in MPI_Recv, waiting for a message from rank 0, tag {count - 1}"
    info = hang(case, last + at("many"), "cycle +0 -> 1 -> 0")
    for rank in info["ranks"]:
        main, *others = rank["threads"]
        assert [thread["thread"] for thread in others] == [
            f"main.{count + 1 + i}" for i in range(count)]
        assert all(re.fullmatch(at("many"), ", at " + thread["place"]) for thread in others)
        assert re.fullmatch(at("join"), ", at " + main["place"])


def message(case):
    info = hang(case, "main.2: waiting for a mutex that main.1 holds" + at("mutex"),
                "main.1: in MPI_Recv, waiting for a message from rank 1, tag 0" + at("receive"),
                "cycle +0/main.2 -> 0/main.1 -> 1/main -> 0/main.2")
    assert info["cycle"] == [0, 1]


def mutexes(case):
    hang(case, "main.1: waiting for a mutex that main.2 holds" + at("second"),
         "main.2: waiting for a mutex that main.1 holds" + at("second"),
         "main: waiting for main.1 to end" + at("join"), "cycle +0/main.1 -> 0/main.2 -> 0/main.1")


def condition(case):
    hang(case, "main: waiting on a condition variable" + at("condition"), "cycle")


def omp_lock(case):
    hang(case, "main.1: waiting for an OpenMP lock that main holds" + at("omp-lock"),
         "main: waiting at an OpenMP barrier" + at("barrier"), "cycle")


def critical(case):
    hang(case, "main: waiting for main.1 to leave a critical section" + at("critical"), "cycle")


def slow(case):
    """Threads that sleep, or that keep waking each other, are not stuck."""
    case.record("--hang-timeout", "0.5")
    assert case.info()["outcome"] == "finished"


def stall(case):
    case.record()
    case.replay(status=125).expect("main.1: waiting on a semaphore")
