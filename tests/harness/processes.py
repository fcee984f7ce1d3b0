"""Keeps track of every process that a test starts, however it detaches itself.

A test runs in a process that adopts orphans, so its descendants are exactly the test's processes.
"""

import contextlib
import ctypes
import os
import re
import signal
import time
from dataclasses import dataclass
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36
PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207

# Generous enough for a machine with several times more work than cores.
TIMEOUT = float(os.environ.get("MPIRR_TEST_TIMEOUT", 180))


@dataclass
class Process:
    pid: int
    parent: int
    name: str
    dead: bool


def adopt_orphans():
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def children(parent):
    for listing in Path(f"/proc/{parent}/task").glob("*/children"):
        for pid in listing.read_text().split():
            with contextlib.suppress(OSError):
                stat = Path(f"/proc/{pid}/stat").read_text()
                name, _, rest = stat.partition("(")[2].rpartition(") ")
                yield Process(int(pid), parent, name, rest[0] == "Z")


def descendants(root=None):
    found = []
    with contextlib.suppress(OSError):
        for child in children(root or os.getpid()):
            found += [child, *descendants(child.pid)]
    return found


def alive():
    return [process for process in descendants() if not process.dead]


def watched_by(pid):
    """The processes for which it holds a pidfd."""
    found = set()
    for about in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            found |= set(map(int, re.findall(r"^Pid:\s*(\d+)", about.read_text(), re.MULTILINE)))
    return found


@contextlib.contextmanager
def paused(child):
    """After a SIGSTOP, the kernel would hang it up as soon as its process group was orphaned."""
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(PTRACE_SEIZE, child, None, None) == 0
    assert ptrace(PTRACE_INTERRUPT, child, None, None) == 0
    os.waitpid(child, 0)
    try:
        yield
    finally:
        ptrace(PTRACE_DETACH, child, None, None)


def reap_orphans(keep):
    """Does what init would, since a zombie looks alive to whoever probes it with a signal."""
    for child in children(os.getpid()):
        if child.dead and child.pid not in keep:
            os.waitpid(child.pid, 0)


def kill(pid, number=signal.SIGKILL):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


def kill_all():
    while found := descendants():
        for process in found:
            kill(process.pid)
        time.sleep(0.01)
        reap_orphans(())


def wait_until(condition, what, timeout=TIMEOUT):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up after {timeout:g} s waiting for {what}"
        time.sleep(0.01)
    return value
