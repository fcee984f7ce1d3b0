"""Reads tests/*.list, where each line is a test:

    NAME  MODULE.FUNCTION  [RANKS PROGRAM [ARGUMENT...]]  [KEY=VALUE...]

docs/testing.md lists the keys that the runner reads. The others go to the function.
"""

import fnmatch
import re
import shlex
from dataclasses import dataclass, field, replace

from . import TESTS
from .mpis import Mpi, find as find_mpis

RUNNER_KEYS = ("mpi", "needs", "cflags", "each", "asan")


@dataclass(frozen=True)
class Entry:
    name: str
    scenario: str
    ranks: int = 0
    program: str = ""
    arguments: tuple = ()
    options: dict = field(default_factory=dict)

    @property
    def keywords(self):
        return {key: value for key, value in self.options.items() if key not in RUNNER_KEYS}

    def chosen(self, mpis):
        """The installations that it runs on."""
        wanted = self.options.get("mpi")
        if wanted == "none":
            return [None]
        able = [mpi for mpi in mpis if mpi.standard >= float(self.options.get("needs", 0))]
        if wanted == "one":
            return able[:1]
        return [mpi for mpi in able if wanted in (None, mpi.family)]


@dataclass(frozen=True)
class Listed:
    """An entry on one installation, or on none if it needs none or none fits."""
    entry: Entry
    mpi: Mpi | None

    @property
    def name(self):
        return f"{self.entry.name}@{self.mpi.name}" if self.mpi else self.entry.name

    def matches(self, pattern):
        return fnmatch.fnmatch(self.name if "@" in pattern else self.entry.name, pattern)


def parse(words):
    options = dict(word.split("=", 1) for word in words if re.match(r"[a-z_]+=", word))
    name, scenario, *job = [word for word in words if not re.match(r"[a-z_]+=", word)]
    if not job:
        return Entry(name, scenario, options=options)
    return Entry(name, scenario, int(job[0]), job[1], tuple(job[2:]), options)


def expand(entry, entries):
    """With each=SCENARIO, a line stands for one test per line that has that scenario."""
    if "each" not in entry.options:
        return [entry]
    return [replace(other, name=f"{entry.name}-{other.name}", scenario=entry.scenario,
                    options={key: value for key, value in other.options.items()
                             if key in RUNNER_KEYS} | entry.options)
            for other in entries if other.scenario in entry.options["each"].split(",")]


def read():
    entries = {}
    for path in sorted(TESTS.glob("*.list")):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if words := shlex.split(line, comments=True):
                try:
                    entry = parse(words)
                except (ValueError, IndexError):
                    raise SystemExit(f"{path}:{number}: not a test\n{__doc__}") from None
                if entries.setdefault(entry.name, entry) is not entry:
                    raise SystemExit(f"{path}:{number}: the name {entry.name} is taken")
    return [test for entry in entries.values() for test in expand(entry, entries.values())]


def choose(build, patterns):
    """The tests that match any of the patterns, or all if there are none."""
    installed = find_mpis(build)
    tests = [Listed(entry, mpi) for entry in read() for mpi in entry.chosen(installed) or [None]]
    for pattern in patterns:
        if not any(test.matches(pattern) for test in tests):
            raise SystemExit(f"no test is called {pattern}; --list prints the names")
    return [test for test in tests if any(map(test.matches, patterns or "*"))]
