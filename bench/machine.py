#!/usr/bin/env python3
"""Measures what recording adds to questions about the machine."""

import argparse
import subprocess
import tempfile
from pathlib import Path

from files import SOURCE, report, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    preload = ["env", "MPIRR_DIR=record",
               f"LD_PRELOAD={options.build.resolve() / 'librecord/librecord.so'}"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(["mpicc.mpich", "-O2", "-D_GNU_SOURCE", "-o", folder / "machine",
                        SOURCE / "bench/machine.c"], check=True)
        for question in ["getpid", "getenv", "sched_getcpu", "a read of /proc"]:
            job = ["./machine", question]
            report(question, "ns", [(float(run(job, folder)[0]),
                                     float(run([*preload, *job], folder)[0]))
                                    for _ in range(options.runs)])


if __name__ == "__main__":
    main()
