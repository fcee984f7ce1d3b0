"""Runs a rank alone under pdb. libsolo runs this file just before Python runs the program.

The debugger must take nothing from the extract. So it works with the replay's hooks muted, and it
keeps its modules to itself: importing `random`, for one, uses up the program's entropy.
"""

import sys

PROGRAMS_MODULES = set(sys.modules)

import fcntl  # noqa: E402
import os  # noqa: E402
import pdb  # noqa: E402
import traceback  # noqa: E402
from contextlib import contextmanager  # noqa: E402
from types import FrameType, ModuleType  # noqa: E402
from typing import Any, Callable, Dict, Iterator, Set, Tuple  # noqa: E402

LOWEST_DESCRIPTOR = 200  # above the program's, whose numbers must not change
mute: Callable[[bool], bool] = globals()["mute"]  # from libsolo; it returns the earlier setting
own_modules: Dict[str, ModuleType] = {}


def hide_modules(programs: Set[str]) -> None:
    for name in set(sys.modules) - programs:
        own_modules[name] = sys.modules.pop(name)


@contextmanager
def unseen() -> Iterator[None]:
    was_muted = mute(True)
    programs = set(sys.modules)
    sys.modules.update({name: each for name, each in own_modules.items() if name not in programs})
    try:
        yield
    finally:
        hide_modules(programs)
        mute(was_muted)


class Debugger(pdb.Pdb):
    def __init__(self) -> None:
        """The program's standard input and output are the recorded ones."""
        with open("/dev/tty", "r+b", buffering=0) as terminal:
            descriptor = fcntl.fcntl(terminal, fcntl.F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR)
        super().__init__(stdin=open(descriptor), stdout=open(descriptor, "w", 1, closefd=False))

    def trace_dispatch(self, frame: FrameType, event: str, arg: Any) -> Any:
        was_muted = mute(True)
        try:
            return super().trace_dispatch(frame, event, arg)
        finally:
            mute(was_muted)

    def interaction(self, *arguments: Any) -> None:
        with unseen():
            super().interaction(*arguments)
            if self.quitting:
                os._exit(0)

    def await_program(self, frame: FrameType, event: str, arg: Any) -> None:
        is_runner = f"{os.sep}mpi4py{os.sep}" in frame.f_code.co_filename
        if frame.f_globals.get("__name__") == "__main__" and not is_runner:
            with unseen():
                self.set_trace(frame)

    def on_audit(self, event: str, arguments: Tuple[Any, ...]) -> None:
        """An extension may print an exception and go on; there is then a frame below this one."""
        if event == "sys.excepthook" and not sys._getframe().f_back:
            _, kind, value, entry = arguments
            sys.settrace(None)
            with unseen():
                traceback.print_exception(kind, value, entry, file=self.stdout)
                self.message("The rank fails here. 'continue' or 'quit' ends it.")
                self.reset()
                self.interaction(None, entry)
                os._exit(1)


debugger = Debugger()
hide_modules(PROGRAMS_MODULES)
sys.addaudithook(debugger.on_audit)
sys.settrace(debugger.await_program)
