#!/usr/bin/env python3
"""Prints what going backwards costs, on a rank of MPICH that is built with -O2 -march=native."""

import argparse
import platform
import re
import subprocess
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
TRIAL_STEPS = 20


def run(folder: str, *command: object) -> str:
    return subprocess.run(list(map(str, command)), cwd=folder, stdin=subprocess.DEVNULL, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=1200,
                          check=True).stdout


def debug(folder: str, tool: Path, *commands: tuple[str, str]) -> list[float]:
    """Each command comes with a pattern for what it must print. Returns the seconds of each."""
    words = ["-ex", "python import time"]
    for command, _ in commands:
        words += ["-ex", "python began = time.monotonic()", "-ex", command,
                  "-ex", "python print('took', time.monotonic() - began, flush=True)"]
    parts = re.split(r"took (\S+)\n", run(folder, tool, "debug", "solo", "--", "-nx", "-batch",
                                          *words))
    for (command, pattern), said in zip(commands, parts[::2], strict=False):
        assert re.search(pattern, said), f"{command} printed:\n{said}"
    return [float(seconds) for seconds in parts[1::2]]


def measure(folder: str, tool: Path, seconds: float, megabytes: int) -> None:
    launch = ["mpiexec.mpich", "-n", 1, "./backward"]
    trial = float(run(folder, *launch, TRIAL_STEPS, megabytes).split()[-1])
    steps = max(round(TRIAL_STEPS * seconds / trial), 10)
    run(folder, tool, "record", "-o", "record", "--", *launch, steps, megabytes)
    run(folder, tool, "extract", "record", "--rank", 0, "-o", "solo")
    began = time.monotonic()
    run(folder, tool, "replay", "solo")
    forward = time.monotonic() - began

    to_the_end = [("tbreak finished", ""), ("continue", "finished")]
    watch = debug(folder, tool, *to_the_end, ("watch -l early", ""),
                  ("reverse-continue", "early = 1;"))
    finish = debug(folder, tool, *to_the_end, ("reverse-finish", "solve"),
                   ("reverse-finish", r"solve\(grids"))
    calls = [(f"mpirr call {call}", f"at call {call} ")
             for call in (steps * tenth // 10 + 2 for tenth in (9, 1, 7, 3, 5))]
    lines = [("reverse-next", r"(?m)^(0x\w+\s+)?\d+\s")] * 10
    moves = debug(folder, tool, *to_the_end, *calls, ("tbreak sweep", ""), ("continue", "sweep"),
                  ("finish", "solve"), *lines)
    print(f"| {megabytes} MiB | {forward:.1f} | {sum(watch[:2]) / forward:.2f} | "
          f"{sum(watch) / forward:.2f} | {sum(finish) / forward:.2f} | "
          f"{max(moves[-len(lines):]):.2f} | {max(moves[2:2 + len(calls)]):.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=HERE.parent / "build")
    parser.add_argument("--seconds", type=float, default=10, help="for which the rank computes")
    parser.add_argument("--megabytes", type=int, nargs="+", default=[16, 256],
                        help="that it rewrites all the time; a row for each")
    options = parser.parse_args()
    if platform.machine() != "x86_64":
        return
    print("\n| Rank | Forward run (s) | continue (times) | watch, reverse-continue (times) | "
          "reverse-finish (times) | Slowest reverse-next (s) | Slowest mpirr call (s) |\n" +
          "|---" * 7 + "|")
    for megabytes in options.megabytes:
        with tempfile.TemporaryDirectory() as folder:
            run(folder, "mpicc.mpich", "-g", "-O2", "-march=native", "-o", "backward",
                HERE / "backward.c")
            measure(folder, options.build.resolve() / "tools/mpirr", options.seconds, megabytes)


if __name__ == "__main__":
    main()
