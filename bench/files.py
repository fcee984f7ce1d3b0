#!/usr/bin/env python3
"""Measures what keeping files adds to a recording, as the median of interleaved runs."""

import argparse
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
INPUTS = 2000

# What is measured, the mode of files.c, its count, and the unit that one result is given in.
CASES = [("an open of a file that has been opened", "open", 100000, "us", 1e6 / 100000),
         ("the first open of a 100-byte input, which copies it", "first", INPUTS, "us",
          1e6 / INPUTS),
         ("creating a file", "create", INPUTS, "us", 1e6 / INPUTS),
         ("a read", "read", 2000000, "ns", 1e9 / 2000000),
         ("reading a 1 GiB input", "read-large", 1024, "s", 1.0)]


def run(command: list[str], folder: Path) -> tuple[str, float]:
    """Its output, and how many seconds it took."""
    shutil.rmtree(folder / "record", ignore_errors=True)
    for path in folder.glob("output-*"):
        path.unlink()
    start = time.monotonic()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True,
                          stdin=subprocess.DEVNULL, timeout=300)
    return done.stdout, time.monotonic() - start


def report(label: str, unit: str, pairs: list[tuple[float, float]]) -> None:
    plain, recorded = (statistics.median(side) for side in zip(*pairs))
    print(f"{label}: plain {plain:.3f} {unit}, recorded {recorded:.3f} {unit}", flush=True)


def prepare(folder: Path) -> None:
    subprocess.run(["mpicc.mpich", "-O2", "-w", "-include", SOURCE / "bench/true_clock.h", "-o",
                    folder / "files", SOURCE / "bench/files.c"], check=True)
    for number in range(INPUTS):
        (folder / f"input-{number}").write_text("x" * 100)
    with open(folder / "large", "wb") as large:
        for _ in range(1024):
            large.write(b"x" * 2 ** 20)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    preload = ["env", "MPIRR_DIR=record",
               f"LD_PRELOAD={options.build.resolve() / 'librecord/librecord.so'}"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        prepare(folder)
        for label, mode, count, unit, scale in CASES:
            job = ["./files", mode, str(count)]
            report(label, unit, [(float(run(job, folder)[0]) * scale,
                                  float(run([*preload, *job], folder)[0]) * scale)
                                 for _ in range(options.runs)])
        for label, script in [("Python's start-up, with mpi4py", "from mpi4py import MPI"),
                              ("Python's start-up alone", "pass")]:
            job = ["/usr/bin/python3", "-c", script]
            report(label, "ms", [(run(["env", *job], folder)[1] * 1e3,
                                  run([*preload, *job], folder)[1] * 1e3)
                                 for _ in range(4 * options.runs)])


if __name__ == "__main__":
    main()
