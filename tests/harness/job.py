"""One command of a test, with a folder of its own for everything that it says."""

import json
import os
import re
import shlex
import subprocess

from . import processes

# Settings of the user's, or of pytest's, that would change what a test does.
FOREIGN = re.compile(r"MPIRR_|STEER_|OMPI_MCA_|PRTE_MCA_|MPIR_CVAR_|UCX_|I_MPI_|LD_PRELOAD$|MAKE"
                     r"|MFLAGS$|PYTEST_")


class Job:
    def __init__(self, folder, argv, cwd, env, stdin, siblings):
        """`stdin` is None, a Path to redirect from, or bytes to send through a pipe."""
        self.folder = folder
        self.siblings = siblings
        self.status = None
        folder.mkdir()
        argv = [str(word) for word in argv]
        # What steers a program, and what it says, must get past the record and the private tree.
        env = {name: str(value) for name, value in ({"STEER_DIR": folder} | env).items()}
        env["MPIRR_REAL"] = ":".join(filter(None, [env["STEER_DIR"], env.get("MPIRR_REAL")]))
        self.argv = argv
        settings = [f"{name}={value}" for name, value in env.items()]
        (folder / "command").write_text(
            f"cd {shlex.quote(str(cwd))} &&\nexec env {shlex.join(settings)} \\\n"
            f"    {shlex.join(argv)}\n")
        inherited = {name: value for name, value in os.environ.items() if not FOREIGN.match(name)}
        piped = isinstance(stdin, bytes)
        with open(folder / "stdout", "wb") as out, open(folder / "stderr", "wb") as err, \
                open(os.devnull if piped or not stdin else stdin, "rb") as source:
            self.process = subprocess.Popen(
                argv, cwd=cwd, env=inherited | env, stdout=out, stderr=err, start_new_session=True,
                stdin=subprocess.PIPE if piped else source)
        self.pid = self.process.pid
        if piped:
            with self.process.stdin as pipe:
                pipe.write(stdin)

    def ended(self):
        processes.reap_orphans({job.pid for job in self.siblings if job.status is None})
        code = self.process.poll()
        if code is not None:
            self.status = code if code >= 0 else 128 - code
        return code is not None

    def wait(self, status=0, timeout=processes.TIMEOUT):
        """`status` is the exit status to insist on, or None for any."""
        processes.wait_until(self.ended, f"{shlex.join(self.argv)} to end", timeout)
        assert status in (None, self.status), f"exit status {self.status}, not {status}"
        return self

    def wait_until(self, condition, what):
        """Waits for something that must happen while the command runs."""
        def happened():
            ended = self.ended()
            value = condition()
            assert value or not ended, f"exit status {self.status} before {what}"
            return value
        return processes.wait_until(happened, what)

    @property
    def stdout(self):
        return (self.folder / "stdout").read_text(errors="replace")

    @property
    def stderr(self):
        return (self.folder / "stderr").read_text(errors="replace")

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def remarks(self):
        """mpirr's messages, each with its indented lines."""
        return re.findall(r"^mpirr: .*(?:\n  .*)*", self.stderr, re.MULTILINE)

    @property
    def said(self):
        """By rank, the lines that the program wrote with say()."""
        return {int(path.suffix[1:]): path.read_text().splitlines()
                for path in sorted(self.folder.glob("said.*"))}

    def rank_pid(self, rank):
        """Waits for a rank of a program that uses steer.h to start."""
        path = self.folder / f"pid.{rank}"
        return int(self.wait_until(lambda: path.exists() and path.read_text(), f"rank {rank}"))

    def expect(self, *patterns, stream="stderr"):
        """Insists that each regular expression is found."""
        for pattern in patterns:
            assert re.search(pattern, getattr(self, stream)), f"{stream} lacks {pattern!r}"
        return self
