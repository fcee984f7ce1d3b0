#!/usr/bin/env python3
"""Prints what recording adds to writing 1 GiB, in calls of several sizes."""

import argparse
import subprocess
import tempfile
from pathlib import Path

SIZES = [4 << 10, 64 << 10, 1 << 20]


def seconds(command: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return float(subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, check=True,
                                    capture_output=True, text=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--mpicc", default="mpicc")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    record = [str(options.build.resolve() / "tools/mpirr"), "record", "--"]
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/writing"
        subprocess.run([options.mpicc, "-O2", Path(__file__).with_suffix(".c"), "-o", program],
                       check=True)
        print("| Writing 1 GiB in calls of | Plain | Recorded | Cost |\n|---|---|---|---|")
        for size in SIZES:
            command = [program, str(size)]
            runs = [(seconds(command), seconds(record + command)) for _ in range(options.runs)]
            plain, recorded = min(run[0] for run in runs), min(run[1] for run in runs)
            print(f"| {size >> 10} KiB | {plain:.3f} s | {recorded:.3f} s "
                  f"| {recorded / plain - 1:.0%} |", flush=True)


if __name__ == "__main__":
    main()
