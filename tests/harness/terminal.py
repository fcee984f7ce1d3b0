"""Runs a command on a pseudo-terminal, and types at it."""

import os
import pty
import re
import select

ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\r")


class Terminal:
    def __init__(self, case, argv, **settings):
        self.master, self.slave = pty.openpty()
        self.unread = ""
        # The job leads a session, so the first terminal that it opens becomes its own.
        script = f'exec "$@" <>{os.ttyname(self.slave)} >&0 2>&0'
        self.job = case.start(["sh", "-c", script, "sh", *argv],
                              env={"TERM": "xterm", "LINES": 1000, "COLUMNS": 200}, **settings)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        os.close(self.master)
        os.close(self.slave)

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, pattern):
        """Waits for output that matches, and passes over it."""
        def found():
            while select.select([self.master], [], [], 0)[0]:
                text = os.read(self.master, 1 << 16).decode(errors="replace")
                self.unread += text
                with open(self.job.folder / "stdout", "a") as transcript:
                    transcript.write(text)
            self.unread = ESCAPE.sub("", self.unread)
            return re.search(pattern, self.unread)
        match = self.job.wait_until(found, f"the terminal showed {pattern!r}")
        self.unread = self.unread[match.end():]
