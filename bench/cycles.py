#!/usr/bin/env python3
"""Prints the cost of a read of the cycle counter, plain and recorded, on one rank of MPICH."""

import argparse
import platform
import statistics
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent


def nanoseconds(program: Path, *variables: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return float(subprocess.check_output(
            ["mpiexec.mpich", "-n", "1", "env", *variables, str(program)], cwd=folder,
            stdin=subprocess.DEVNULL, timeout=120))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=HERE.parent / "build")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    if platform.machine() != "x86_64":
        return
    record = ["MPIRR_DIR=record", f"LD_PRELOAD={options.build.resolve()}/librecord/librecord.so"]
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "cycles"
        subprocess.check_call(["mpicc.mpich", "-O2", "-o", str(program), str(HERE / "cycles.c")])
        runs = [(nanoseconds(program), nanoseconds(program, *record)) for _ in range(options.runs)]
    plain, recorded = map(statistics.median, zip(*runs))
    print("\n| Load | Plain (ns) | Recorded (ns) |\n|---|---|---|")
    print(f"| rdtsc | {plain:.1f} | {recorded:.1f} |")


if __name__ == "__main__":
    main()
