#!/usr/bin/env python3
"""Prints the tables of docs/performance.md: plain, recorded and replayed runs, interleaved.

Each figure is the median over the rounds of that round's ratio or difference. A ratio has the least
and the greatest beside it.
"""

import argparse
import fnmatch
import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional

from loads import APPLICATIONS, SCALE, SOURCE, SPEED, Load, prepare

FIXED_BYTES = 4096  # per rank, left out of the sizes
LOCAL_ONLY = {"UCX_TLS": "self,sm", "HYDRA_IFACE": "lo", "HWLOC_COMPONENTS": "-gl",
              "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader",
              "OMPI_MCA_oob_tcp_if_include": "lo", "OMPI_MCA_rmaps_base_oversubscribe": "1",
              "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
              "OMPI_MCA_hwloc_base_binding_policy": "none",
              "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@dataclass
class Run:
    wall: float
    seconds: float  # of the program's loop, if it says; otherwise of the job
    kilobytes: int
    digest: str
    receives: int


@dataclass
class Round:
    plain: Run
    record: Optional[Run]
    replay: Optional[Run]
    size: int
    rank_bytes: int
    receives: int


@dataclass
class Tool:
    name: str
    record: list[str]  # NAME=VALUE for each rank; the tool is to write into the folder "record"
    replay: list[str]


def launch(command: list[str], settings: list[str], folder: Path, limit: float) -> Optional[Run]:
    """None if the job failed or ran out of time."""
    began = time.perf_counter()
    with open(folder / "input") as source:
        job = subprocess.run(["timeout", "-k", "5", str(limit), *command[:3], "env", *settings,
                              *command[3:]], cwd=folder, env=LOCAL_ONLY | dict(os.environ),
                             stdin=source, capture_output=True, text=True, errors="replace")
    wall = time.perf_counter() - began
    if job.returncode != 0:
        print(f"{shlex.join(settings + command)}: exit status {job.returncode}", file=sys.stderr)
        return None

    def said(pattern: str, default: str) -> str:
        found = re.search(pattern, job.stdout + job.stderr, re.MULTILINE)
        return found[1] if found else default
    return Run(wall, float(said(r"^seconds (\S+)", str(wall))), int(said(r"VmHWM:\s*(\d+)", "0")),
               said(r"^digest (\w+)", ""), int(said(r"^digest \w+ receives (\d+)", "0")))


def count_receives(build: Path, record: Path) -> int:
    info = subprocess.run([build / "tools/mpirr", "info", "--json", record], capture_output=True)
    return int(json.loads(info.stdout or "{}").get("receives", 0))


def remove_outputs(folder: Path, inputs: set[Path]) -> None:
    for path in set(folder.iterdir()) - inputs:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def measure(load: Load, tools: list[Tool], options: argparse.Namespace) -> dict[str, list[Round]]:
    rounds: dict[str, list[Round]] = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        record = folder / "record"
        command = prepare(load, options.mpi, folder)
        if not command:
            print(f"{load.name} is not installed", file=sys.stderr)
            return rounds
        inputs = set(folder.iterdir())
        for _ in range(min(options.runs, load.runs or options.runs)):
            plain = launch(command, [], folder, options.timeout)
            if not plain:
                sys.exit(f"{load.name} fails without any preload")
            for tool in tools:
                remove_outputs(folder, inputs)
                record.mkdir()
                recorded = launch(command, tool.record, folder, options.timeout)
                replayed = recorded and launch(command, tool.replay, folder, options.timeout)
                if recorded and replayed and replayed.digest != recorded.digest:
                    print(f"{tool.name} replayed {load.name} wrongly", file=sys.stderr)
                    replayed = None
                size = sum(path.stat().st_size for path in record.rglob("*") if path.is_file())
                rank_bytes = sum(path.stat().st_size for path in record.glob("rank-*"))
                receives = recorded and (recorded.receives or count_receives(options.build, record))
                rounds.setdefault(tool.name, []).append(
                    Round(plain, recorded, replayed, size, rank_bytes, receives or 0))
            remove_outputs(folder, inputs)
    return rounds


def median(rounds: list[Round], side: str, figure: Callable[[Run, Run], float], form: str) -> str:
    runs = [(getattr(each, side), each.plain) for each in rounds]
    if not all(run for run, _ in runs):
        return "failed"
    return format(statistics.median(figure(run, plain) for run, plain in runs), form)


def both(rounds: list[Round], figure: Callable[[Run, Run], float], form: str) -> list[str]:
    return [median(rounds, side, figure, form) for side in ("record", "replay")]


def ratios(rounds: list[Round], side: str) -> str:
    if not all(getattr(each, side) for each in rounds):
        return "failed"
    found = [getattr(each, side).seconds / each.plain.seconds for each in rounds]
    return f"{statistics.median(found):.2f} ({min(found):.2f} to {max(found):.2f})"


def time_cells(rounds: list[Round]) -> list[str]:
    return [median(rounds, "plain", lambda run, _: run.seconds, ".2f"),
            ratios(rounds, "record"), ratios(rounds, "replay")]


def application_cells(load: Load, rounds: list[Round]) -> list[str]:
    rates = [each.rank_bytes / 1000 / each.record.wall for each in rounds if each.record]
    return [*time_cells(rounds), f"{statistics.median(rates):.0f}" if rates else ""]


def speed_cells(load: Load, rounds: list[Round]) -> list[str]:
    sizes = [max(each.size - FIXED_BYTES * load.ranks, 0) / each.receives
             for each in rounds if each.receives]
    return [*time_cells(rounds), f"{statistics.median(sizes):.3f}" if sizes else ""]


def scale_cells(load: Load, rounds: list[Round]) -> list[str]:
    return [median(rounds, "plain", lambda run, _: run.wall, ".3f"),
            *both(rounds, lambda run, plain: run.wall - plain.wall, "+.3f"),
            *both(rounds, lambda run, plain: (run.kilobytes - plain.kilobytes) / 1024, "+.1f"),
            str(rounds[0].size)]


TABLES = [(SPEED, speed_cells, ["Plain (s)", "Record / plain", "Replay / plain",
                                "Bytes per receive"]),
          (APPLICATIONS, application_cells, ["Plain (s)", "Record / plain", "Replay / plain",
                                             "KB of rank files a second"]),
          (SCALE, scale_cells, ["Plain (s)", "Record (s)", "Replay (s)", "Record (MiB)",
                                "Replay (MiB)", "Bytes"])]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("loads", nargs="*", default=["*"], help="patterns, such as 'particles-*'")
    parser.add_argument("--build", type=lambda path: Path(path).resolve(), default=SOURCE / "build")
    parser.add_argument("--mpi", choices=["mpich", "openmpi"], default="mpich")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--timeout", type=float, default=300, help="seconds for any one job")
    parser.add_argument("--peer", nargs=3, metavar=("NAME", "RECORD", "REPLAY"), action="append",
                        default=[], help="another tool, and the variables that make it record "
                        "into the folder 'record' and replay from it, such as 'LD_PRELOAD=... X=1'")
    return parser.parse_args()


def main() -> None:
    options = parse()
    record, replay = (["MPIRR_DIR=record", f"LD_PRELOAD={options.build}/lib{side}/lib{side}.so"]
                      for side in ("record", "replay"))
    tools = [Tool("mpirr", record, replay),
             *(Tool(name, *map(shlex.split, sides)) for name, *sides in options.peer)]
    for loads, cells, heads in TABLES:
        chosen = [load for load in loads
                  if any(fnmatch.fnmatch(load.name, pattern) for pattern in options.loads)]
        if chosen:
            print("\n| Load | Tool |", " | ".join(heads), "|\n" + "|---" * (len(heads) + 2) + "|")
        for load in chosen:
            for tool, rounds in measure(load, tools, options).items():
                print(f"| {load.name} | {tool} |", " | ".join(cells(load, rounds)), "|", flush=True)


if __name__ == "__main__":
    main()
