"""What a scenario works with: one line of a list, on one MPI, in a folder of its own."""

import json
import shlex

from . import Skip, compiler, processes, sanitizers
from .job import Job

# How long, in milliseconds, a rank of a replay waits at a gate. See tests/programs/steer.h.
PATIENCE = 10


class Case:
    def __init__(self, build, entry, mpi, folder):
        self.build = build
        self.entry = entry
        self.mpi = mpi
        self.dir = folder
        self.ranks = entry.ranks
        self.arguments = entry.arguments
        self.tool = build / "tools/mpirr"
        self.librecord = build / "librecord/librecord.so"
        self.libreplay = build / "libreplay/libreplay.so"
        self.env = dict(mpi.environment if mpi else {})  # of every command
        self.sanitizer_flags = sanitizers.flags(build)
        if self.sanitizer_flags:
            self.env |= sanitizers.ENVIRONMENT
        self.jobs = []

    def compile(self, name=None, *flags):
        """By default, the line's program."""
        if name is None:
            name = self.entry.program
            flags = [*shlex.split(self.entry.options.get("cflags", "")), *flags]
        return compiler.build(self.build / "tests/cache" / self.mpi.name, self.mpi, name,
                              [*flags, *self.sanitizer_flags])

    def command(self, *arguments, ranks=None, program=None, wrapper=()):
        """The launcher's command line. Whatever is not given comes from the list."""
        return [*self.mpi.launcher(ranks or self.ranks), *wrapper, program or self.compile(),
                *(arguments or self.arguments)]

    def start(self, argv, timing=0, patience=None, env=None, stdin=None, cwd=None):
        if self.sanitizer_flags and list(argv[:2]) == [self.tool, "debug"]:
            raise Skip("the debugger's preload replaces malloc, as AddressSanitizer does")
        steering = {"STEER_TIMING": timing} | ({"STEER_PATIENCE": patience} if patience else {})
        # Tests vary a program by its variables, so a replay must not put the recorded ones back.
        steering["MPIRR_REAL_ENV"] = ",".join(["STEER_*", *self.env, *(env or {})])
        job = Job(self.dir / f"job-{len(self.jobs) + 1}", argv, cwd or self.dir,
                  self.env | steering | (env or {}), stdin, self.jobs)
        self.jobs.append(job)
        return job

    def run(self, argv, status=0, timeout=processes.TIMEOUT, **settings):
        """Takes the settings of start(). status=None accepts any."""
        return self.start(argv, **settings).wait(status, timeout)

    def mpirr(self, *arguments, **settings):
        return self.run([self.tool, *arguments], **settings)

    def plain(self, command=None, timing=1, **settings):
        return self.run(command or self.command(), timing=timing, **settings)

    def start_record(self, *options, command=None, dir="record", **settings):
        return self.start([self.tool, "record", "-o", dir, *options, "--",
                           *(command or self.command())], **settings)

    def record(self, *options, status=0, **settings):
        return self.start_record(*options, **settings).wait(status)

    def replay(self, *options, command=None, dir="record", timing=1, patience=PATIENCE, **settings):
        """By default under the timing that plain() has, and record() has not."""
        return self.mpirr("replay", dir, *options, *(["--", *command] if command else []),
                          timing=timing, patience=patience, **settings)

    def info(self, dir="record", **settings):
        return self.mpirr("info", dir, "--json", **settings).json

    def dump(self, *options, dir="record", event=None):
        lines = self.mpirr("dump", dir, "--json", *options).stdout.splitlines()
        return [item for item in map(json.loads, lines) if event in (None, item["event"])]
