"""Chooses tests, runs each in a worker process, and reports."""

import argparse
import fnmatch
import importlib
import multiprocessing
import os
import shlex
import shutil
import signal
import sys
import textwrap
import time
import traceback
from pathlib import Path

from . import SOURCE, TESTS, Skip, lists, mpis, processes
from .case import Case

LINGER = 20  # seconds for which a finished job's processes may still be on their way out


def parse_options():
    parser = argparse.ArgumentParser(description="Run mpirr's tests.")
    parser.add_argument("names", nargs="*", metavar="NAME",
                        help="a test's name or a shell pattern, with @MPI for one installation")
    parser.add_argument("--build", type=Path, help="the build tree (default: here, or build/)",
                        default="." if Path("config.status").exists() else SOURCE / "build")
    parser.add_argument("-j", "--jobs", type=int, default=min(len(os.sched_getaffinity(0)), 8),
                        help="tests to run at once")
    parser.add_argument("--keep", action="store_true", help="keep passing tests' folders too")
    parser.add_argument("--list", action="store_true", help="only print the names")
    options = parser.parse_args()
    options.build = options.build.resolve()
    if not (options.build / "config.status").exists():
        parser.error(f"{options.build} is not a build tree; run scripts/build or give --build")
    return options


def choose(options):
    installed = mpis.find(options.build)
    cases = []
    for entry in lists.read():
        for mpi in entry.chosen(installed):
            name = f"{entry.name}@{mpi.name}" if mpi else entry.name
            cases.append(Case(options.build, entry, mpi, options.build / "tests/work" / name))

    def matches(case, pattern):
        return fnmatch.fnmatch(case.dir.name if "@" in pattern else case.entry.name, pattern)

    for pattern in options.names:
        if not any(matches(case, pattern) for case in cases):
            raise SystemExit(f"no test is called {pattern}; --list prints the names")
    return [case for case in cases if any(matches(case, name) for name in options.names or "*")]


def explain(case, error):
    frames = [frame for frame in traceback.extract_tb(error.__traceback__)
              if not isinstance(error, AssertionError) or "/harness/" not in frame.filename]
    lines = [*traceback.format_list(frames), *traceback.format_exception_only(error)]
    if case.jobs:
        last = case.jobs[-1]
        for stream in ("stdout", "stderr"):
            if tail := getattr(last, stream).splitlines()[-25:]:
                lines += [f"last command's {stream}:\n", *(f"  {line[:300]}\n" for line in tail)]
        replay = next((job for job in reversed(case.jobs) if job.argv[1:2] == ["replay"]), last)
        for job in dict.fromkeys([replay, last]):
            lines.append(f"command: {shlex.join(job.argv)[:400]}\n"
                         f"  repeat it with: sh {shlex.quote(str(job.folder / 'command'))}\n")
    lines.append(f"kept: {case.dir}\n"
                 f"rerun: {TESTS / 'run'} --build {case.build} {case.dir.name}\n")
    return textwrap.indent("".join(lines), "    ")


def execute(case):
    """Returns the verdict, the case, its seconds, and what else there is to say."""
    started = time.monotonic()
    shutil.rmtree(case.dir, ignore_errors=True)
    case.dir.mkdir(parents=True)
    try:
        if case.sanitizer_flags and case.entry.options.get("asan") == "no":
            raise Skip("it cannot hold under AddressSanitizer")
        module, function = case.entry.scenario.split(".")
        getattr(importlib.import_module(f"scenarios.{module}"), function)(
            case, **case.entry.keywords)
        processes.wait_until(lambda: not processes.alive(), "leftover processes to end", LINGER)
        verdict, text = "PASS", ""
    except Skip as reason:
        verdict, text = "SKIP", f"    {reason}\n"
    except Exception as error:
        running = " ".join(process.name for process in processes.alive())
        verdict = "FAIL"
        text = explain(case, error) + (f"    still running: {running}\n" if running else "")
    finally:
        processes.kill_all()
    return verdict, case.dir, time.monotonic() - started, text


def start_worker():
    processes.adopt_orphans()
    # A handler, unlike SIG_IGN, is not inherited by the commands that a test runs.
    signal.signal(signal.SIGINT, lambda *_: None)


def main():
    options = parse_options()
    cases = choose(options)
    if options.list:
        print("\n".join(case.dir.name for case in cases))
        return 0
    verdicts = []
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    with multiprocessing.get_context("fork").Pool(options.jobs, start_worker) as pool:
        for verdict, folder, seconds, text in pool.imap_unordered(execute, cases):
            print(f"{verdict} {folder.name} ({seconds:.1f} s)\n{text}", end="", flush=True)
            verdicts.append(verdict)
            if verdict != "FAIL" and not options.keep:
                shutil.rmtree(folder)
        # Leaving the block sends SIGTERM, which a worker that is about to block can miss.
        pool.close()
        pool.join()
    if "SKIP" in verdicts:
        print(f"{verdicts.count('SKIP')} skipped")
    print(f"{verdicts.count('PASS')} passed, {verdicts.count('FAIL')} failed")
    return int("FAIL" in verdicts)
