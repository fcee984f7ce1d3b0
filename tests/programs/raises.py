"""Rank 1 gets a message from each other rank, and fails if rank 2's comes first.

With the argument "caught" it handles the exception, and with "skips" it leaves out a collective.
"""

import os
import random
import sys
import time

from mpi4py import MPI

comm = MPI.COMM_WORLD
mode = sys.argv[1] if len(sys.argv) > 1 else "raises"
gate = os.path.join(os.environ["STEER_DIR"], "gate")
secret = random.getrandbits(60)


def combine(first):
    if first == 2:
        raise ValueError(f"shapes differ: é {secret}")  # the raise


def collect():
    first = comm.recv(source=MPI.ANY_SOURCE)  # the race
    open(gate, "w").close()
    comm.recv(source=MPI.ANY_SOURCE)
    if mode == "skips":
        return first
    try:
        combine(first)  # the call
    except ValueError:
        if mode != "caught":
            raise
    return first


def contribute():
    """As in steer.h, the loser waits at a gate, and in a replay only for a moment."""
    winner = 2 if os.environ["STEER_TIMING"] == "0" else 0
    waits = int(os.environ.get("STEER_PATIENCE", 10 ** 6))
    while comm.rank != winner and waits and not os.path.exists(gate):
        time.sleep(0.001)
        waits -= 1
    comm.send(comm.rank, dest=1)  # the send


first = collect() if comm.rank == 1 else contribute()
if first == 2 and mode == "skips":
    comm.Barrier()  # the barrier
else:
    comm.Allreduce(MPI.IN_PLACE, bytearray(1), MPI.BOR)  # the reduction
