"""A timer's handler among MPI calls, and one that breaks a sleep."""

import os
import signal
import time

from mpi4py import MPI

PACE = 1 + 2 * int(os.environ["STEER_TIMING"])
step = 0
places = []


def wake(*_):
    raise TimeoutError


signal.signal(signal.SIGALRM, lambda *_: places.append(step))
signal.setitimer(signal.ITIMER_REAL, 0.003 * PACE, 0.003 * PACE)
while len(places) < 20:
    step += 1
    MPI.COMM_SELF.Barrier()
signal.setitimer(signal.ITIMER_REAL, 0)

signal.signal(signal.SIGALRM, wake)
signal.setitimer(signal.ITIMER_REAL, 0.1 * PACE)
try:
    time.sleep(100)
except TimeoutError:
    with open(f"{os.environ['STEER_DIR']}/said.{MPI.COMM_WORLD.rank}", "a") as file:
        print(places, file=file)
