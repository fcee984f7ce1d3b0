#!/usr/bin/env python3
"""Prints what it costs to extract a rank that receives 256 MiB, as a ratio to a replay.

Each ratio is the median of the rounds', with the least and the greatest.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple, Union

from run import LOCAL_ONLY

MIB = 256
CONTENTS = ["noise", "field", "indices", "sparse", "zeros"]


class Run(NamedTuple):
    wall: float
    processor: float
    output: bytes


def processor_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(folder: Path, *command: Union[str, Path]) -> Run:
    wall, processor = time.perf_counter(), processor_time()
    done = subprocess.run(["timeout", "300", *command], cwd=folder, stdin=subprocess.DEVNULL,
                          env=LOCAL_ONLY | dict(os.environ), capture_output=True)
    if done.returncode != 0:
        sys.exit(done.stderr.decode(errors="replace"))
    return Run(time.perf_counter() - wall, processor_time() - processor, done.stdout)


def spread(ratios: list[float]) -> str:
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def measure(tool: Path, job: list[str], runs: int) -> list[str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        recorded = run(folder, tool, "record", "-o", "record", "--", *job)
        rounds = []
        for _ in range(runs):
            (folder / "solo").unlink(missing_ok=True)
            rounds.append((run(folder, tool, "replay", "record"),
                           run(folder, tool, "extract", "--rank", "1", "-o", "solo", "record")))
        alone = run(folder, tool, "replay", "solo")
        if alone.output != recorded.output:
            sys.exit(f"{job}: the rank alone printed another sum")
        return [f"{statistics.median(replay.wall for replay, _ in rounds):.2f}",
                spread([extract.wall / replay.wall for replay, extract in rounds]),
                spread([extract.processor / replay.processor for replay, extract in rounds]),
                f"{(folder / 'solo').stat().st_size / (1 << 20):.1f}", f"{alone.wall:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("contents", nargs="*", default=CONTENTS, help=", ".join(CONTENTS))
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--mpi", choices=["mpich", "openmpi"], default="mpich")
    parser.add_argument("--messages", type=int, nargs="+", default=[1, 256])
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    tool = options.build.resolve() / "tools/mpirr"
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/extract"
        subprocess.run([f"mpicc.{options.mpi}", "-O2", Path(__file__).with_suffix(".c"), "-o",
                        program], check=True)
        print("| Contents | Broadcasts | Replay (s) | Extract / replay | The same in processor time"
              " | Extract (MiB) | Alone (s) |\n" + "|---" * 7 + "|")
        for contents in options.contents:
            for messages in map(str, options.messages):
                job = [f"mpiexec.{options.mpi}", "-n", "2", program, contents, str(MIB), messages]
                print(f"| {contents} | {messages} |", " | ".join(measure(tool, job, options.runs)),
                      "|", flush=True)


if __name__ == "__main__":
    main()
