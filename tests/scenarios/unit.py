"""Tests that are programs of the build tree, and need no MPI."""

import os

from harness import Skip
from harness.processes import TIMEOUT


def program(case, path, arguments="", **settings):
    if not (case.build / path).exists():
        raise Skip(f"{path} is not built; `make check` builds it if configure found what it needs")
    return case.run([case.build / path, *arguments.split()], **settings)


def suite(case, name):
    """One suite of tests/unit."""
    program(case, "tests/unit/format", name).expect(r"100%: Checks: [1-9]", stream="stdout")


def fuzz(case, kind, rounds):
    """MPIRR_TEST_FUZZ multiplies the rounds."""
    factor = int(os.environ.get("MPIRR_TEST_FUZZ", 1))
    program(case, "tests/fuzz/reader", f"{kind} 0 {int(rounds) * factor}", timeout=TIMEOUT * factor,
            env={"SAMPLE_BINARY": case.build / "libmpirr/libmpirr.so.1"})
