"""What varies in Python: clocks, entropy and hashes, and threads that race for messages."""

import os
import random
import threading
import time

EARLY = time.time(), random.random()

from mpi4py import MPI  # noqa: E402

WORLD = MPI.COMM_WORLD
MESSAGES = 40


def say(*words):
    with open(f"{os.environ['STEER_DIR']}/said.{WORLD.rank}", "a") as file:
        print(*words, file=file)


def receive(got):
    for _ in range(MESSAGES // 2):
        got.append((WORLD.recv(source=MPI.ANY_SOURCE), MPI.Wtime()))
        sum(range(20000))


say("before Init", *EARLY)
say("hash", hash("mpirr"), *set("abcdefgh"))
say("entropy", os.urandom(8).hex(), random.SystemRandom().random())
say("clocks", time.monotonic_ns(), time.perf_counter(), time.process_time(), os.times())

began = time.monotonic()
time.sleep(0.01)
assert not threading.Event().wait(0.01)
say("waited", time.monotonic() - began)

if WORLD.rank == 0:
    lists = [], []
    threads = [threading.Thread(target=receive, args=[got]) for got in lists]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    say("threads", lists)
else:
    for number in range(MESSAGES):
        WORLD.send(number, 0)
