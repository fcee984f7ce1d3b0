"""A rank that is extracted runs alone, and says what it said in the job."""

import os
import shutil
import zlib

from harness.case import PATIENCE

# With this set, every rank of each program runs alone; otherwise one, chosen by the test's name.
EVERY_RANK = os.environ.get("MPIRR_TEST_EVERY_RANK")


def extract(case, *options, output="solo", **settings):
    return case.mpirr("extract", "record", "-o", output, *options, timing=1, patience=PATIENCE,
                      **settings)


def run_alone(case, *options, solo="solo", **settings):
    """No other rank opens a gate, so the rank hardly waits at one."""
    return case.replay(*options, dir=solo, patience=1, **settings)


def assert_said_alone(recorded, alone, rank):
    assert alone.said == {number: said for number, said in recorded.said.items() if number == rank}
    printed = iter(recorded.stdout.splitlines())
    assert all(line in printed for line in alone.stdout.splitlines()), alone.stdout


def alone(case):
    recorded = case.record()
    extract(case, "--rank", f"0-{case.ranks - 1}", output="ranks")
    shutil.rmtree(case.dir / "record")
    ranks = range(case.ranks) if EVERY_RANK else {0, zlib.crc32(case.entry.name.encode()) % case.ranks}
    printed = ""
    for rank in ranks:
        job = run_alone(case, solo=f"ranks/rank-{rank}.solo")
        assert_said_alone(recorded, job, rank)
        assert len(job.remarks) == 1 and f"rank {rank} of {case.ranks} alone" in job.remarks[0]
        printed += job.stdout
    assert recorded.said or printed == recorded.stdout
