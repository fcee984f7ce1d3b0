"""gdb goes backwards in a rank alone, and finds there exactly what it saw on its way forward."""

import os

from harness import TESTS

from .debug import batch
from .solo import extract


def prepare(case):
    case.env["OMP_WAIT_POLICY"] = "passive"
    case.record()
    extract(case, "--rank", "0")


def walk(case, options=""):
    prepare(case)
    case.env |= {"WALK_SEED": os.environ.get("MPIRR_TEST_SEED", "1"), "WALK_MOVES": "10"}
    session = case.mpirr("debug", "solo", *options.split(), "--",
                         *batch(f"source {TESTS}/programs/past_walk.py"))
    session.expect(r"walked over [1-9]\d* stops", stream="stdout")
    assert session.stdout.count("round 0 is done") == 1, "going back repeats no output"
