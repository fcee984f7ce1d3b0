#!/usr/bin/env python3
"""Prints the runs-to-failure table of docs/commands/hunt.md, for one MPI installation.

Each program in examples/races/ is run plainly, and hunted with several seeds by chaos alone and by
the default strategy. Its corrected twin is hunted too, and must never fail.
"""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

EXAMPLES = Path(__file__).resolve().parent.parent / "examples/races"
RANKS = {"rounds": 3, "sizes": 3, "probe": 3, "length": 3, "leak": 3, "cancel": 2,
         "termination": 3, "pair": 4, "waitany": 3, "buffering": 2,
         "chunks": 2, "halo": 2, "inversion": 2, "migrants": 2, "tasks": 2}
OPTIONS = {"buffering": ["--unbuffered"]}
MAX_RUNS = 30
PLAIN_TIMEOUT = 20  # seconds; a plain run that takes longer has hung


def fails_plainly(command: list[str]) -> bool:
    return subprocess.run(["timeout", str(PLAIN_TIMEOUT), *command], stdin=subprocess.DEVNULL,
                          capture_output=True).returncode != 0


def hunt(mpirr: str, options: list[str], command: list[str]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [mpirr, "hunt", "-o", folder, "--json", "--narrow", "0", "--runs", str(MAX_RUNS),
             "--hang-timeout", "2", *options, "--", *command],
            stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


def runs_to_failure(results: list[Any]) -> str:
    """The median and the worst."""
    runs = [result["runs"] if result["failure"] and result["failure"]["confirmed"]
            else MAX_RUNS + 1 for result in results]
    text = f"{statistics.median_low(runs)} ({max(runs)})"
    return re.sub(rf"\b{MAX_RUNS + 1}\b", f"over {MAX_RUNS}", text)


def describe_twin(result: Any) -> str:
    if result["failure"]:
        return f"FAILED in run {result['runs']}"
    return f"all {result['matchings']}" if result["exhaustive"] else f"{result['runs']} runs"


def row(arguments: argparse.Namespace, name: str, folder: str) -> list[str]:
    program = f"{folder}/{name}"
    subprocess.run([arguments.mpicc, "-g", "-O1", "-fopenmp", "-o", program,
                    EXAMPLES / f"{name}.c"], check=True)
    command = [arguments.mpiexec, "-n", str(RANKS[name]), program]
    options = OPTIONS.get(name, [])
    cells = [f"`{name}.c`", str(sum(fails_plainly(command) for _ in range(arguments.plain)))]
    for strategy in "chaos", "both":
        cells.append(runs_to_failure([
            hunt(arguments.mpirr, [*options, "--strategy", strategy, "--seed", str(seed)], command)
            for seed in range(1, arguments.seeds + 1)]))
    twin = hunt(arguments.mpirr, [*options, "--seed", "1"], [*command, "fixed"])
    return [*cells, describe_twin(twin)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mpirr", default="build/tools/mpirr")
    parser.add_argument("--mpicc", default="mpicc")
    parser.add_argument("--mpiexec", default="mpiexec")
    parser.add_argument("--plain", type=int, default=200, help="plain runs of each program")
    parser.add_argument("--seeds", type=int, default=5, help="hunts of each kind")
    parser.add_argument("names", nargs="*", default=list(RANKS), metavar="PROGRAM")
    arguments = parser.parse_args()
    if arguments.seeds < 1 or not RANKS.keys() >= set(arguments.names):
        parser.error(f"--seeds must be at least 1, and the programs are {', '.join(RANKS)}")
    print(f"| Program | Failures in {arguments.plain} plain runs | Chaos | Hunt | Twin |")
    print("|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.names:
            print(f"| {' | '.join(row(arguments, name, folder))} |", flush=True)


if __name__ == "__main__":
    main()
