"""Threads that are still running when the program ends."""

import threading
import time

from mpi4py import MPI

beats = []


def beat():
    while True:
        time.sleep(0.0002)
        beats.append(time.monotonic())


for _ in range(3):
    threading.Thread(target=beat, daemon=True).start()
time.sleep(0.05)
print(MPI.COMM_WORLD.rank, len(beats), sum(beats))
