"""What a program could notice of where mpirr puts threads and futures, or of how it sees locks."""

import sys
import threading
import tracemalloc
from concurrent.futures import Future

from mpi4py import MPI


def import_queue():
    files = set()
    sys.settrace(lambda frame, *_: files.add(frame.f_code.co_filename))
    sys.modules.pop("queue", None)
    __import__("queue")
    sys.settrace(None)
    print("<string>" in files)


import_queue()


class Plain:
    pass


class Worker(threading.Thread):
    pass


changed = Plain()
changed.__class__ = Worker
print(isinstance(changed, threading.Thread))

tracemalloc.start()
traced = Future()
print(tracemalloc.get_object_traceback(traced) is not None)
tracemalloc.stop()
del traced

# More than one extent of the row, of which most empty again.
kept = [future for number in range(40000) if (future := Future()) and number % 19000 == 0]
print(not any(future.done() for future in kept))

lock = threading.Lock()
print(lock.acquire == lock.acquire_lock)
MPI.COMM_WORLD.barrier()
