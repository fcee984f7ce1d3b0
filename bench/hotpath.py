#!/usr/bin/env python3
"""Prints the instructions that the preloads add to a message, on one rank of MPICH.

Each figure is the slope between two counts under valgrind, so start-up drops out.
"""

import argparse
import os
import re
import subprocess
import tempfile
from pathlib import Path

from run import LOCAL_ONLY

HERE = Path(__file__).resolve().parent
MODES = ["named", "wildcard", "multiple", "polls"]
FEW, MANY = 32000, 160000


def instructions(folder: str, mode: str, count: int, preload: str) -> int:
    done = subprocess.run(
        ["mpiexec.mpich", "-n", "1", "env", f"LD_PRELOAD={preload}", f"MPIRR_DIR={mode}-{count}",
         "valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null",
         "./hotpath", mode, str(count)], cwd=folder, env=LOCAL_ONLY | dict(os.environ), text=True,
        stdin=subprocess.DEVNULL, capture_output=True, timeout=600, check=True)
    return int(re.findall(r"I +refs: +([\d,]+)", done.stderr)[-1].replace(",", ""))


def slope(folder: str, mode: str, preload: str = "") -> float:
    few, many = (instructions(folder, mode, count, preload) for count in (FEW, MANY))
    return (many - few) / (MANY - FEW)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=HERE.parent / "build")
    parser.add_argument("modes", nargs="*", default=MODES)
    options = parser.parse_args()
    build = options.build.resolve()
    print("\n| Mode | Plain | Recording adds | A replay adds |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["mpicc.mpich", "-O2", "-w", "-o", "hotpath", HERE / "hotpath.c"],
                       cwd=folder, check=True)
        for mode in options.modes:
            plain = slope(folder, mode)
            added = [slope(folder, mode, f"{build}/lib{side}/lib{side}.so") - plain
                     for side in ("record", "replay")]
            print(f"| `{mode}` | {plain:.0f} | {added[0]:.0f} | {added[1]:.0f} |", flush=True)


if __name__ == "__main__":
    main()
