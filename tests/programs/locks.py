"""Python's threads, which the interpreter switches at times of its own choosing."""

import hashlib
import os
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed

from mpi4py import MPI

TIMING = int(os.environ.get("STEER_TIMING", "0"))


def race(name, work, count=3):
    def begin(me):
        time.sleep(0.02 if me == TIMING else 0.001)
        work(me, order)

    order = []
    threads = [threading.Thread(target=begin, args=(me,)) for me in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    print("race", name, hashlib.sha1(repr(order).encode()).hexdigest(), flush=True)


lock = threading.Lock()
tasks = queue.Queue()


def locked(me, order):
    """Nothing here lets go of the interpreter's lock, unless it is asked for. It runs for long
    enough that only the lock can show where the switches came."""
    for _ in range(30000):
        sum(range(200))
        with lock:
            order.append(me)


def unlocked(me, order):
    for _ in range(4000):
        sum(range(200))
        order.append((me, time.monotonic() > 0))


def computing(me, order):
    """A switch comes in the middle of each loop."""
    for _ in range(2):
        total = 0
        for number in range(400000):
            total += number
        with lock:
            order.append((me, time.monotonic()))


def queued(me, order):
    for number in range(50):
        if me == 0:
            time.sleep(0.0002 * ((number + TIMING) % 3))
            tasks.put(number)
            continue
        try:
            order.append((me, tasks.get(timeout=0.0003)))
        except queue.Empty:
            order.append((me, None))


simple = queue.SimpleQueue()


def producing(me, order):
    """Only the queue shows where the switches came."""
    for _ in range(4):
        if me == 0:
            order += [simple.get(), simple.get()]
        else:
            sum(number for number in range(200000 + 100000 * ((me + TIMING) % 2)))
            simple.put(me)


def printing(me, order):
    for _ in range(100):
        os.write(1, b"%d" % me)


os.write(1, b"race printing ")
race("", printing)
for work in locked, unlocked, computing, queued, producing:
    race(work.__name__, work)


def task(number):
    time.sleep(0.0005 * (number % 3))
    return number


# Its threads and futures are in sets, which their addresses put in order.
finished = []
for _ in range(3):
    with ThreadPoolExecutor(5) as executor:
        futures = [executor.submit(task, number) for number in range(20)]
        finished += [future.result() for future in as_completed(futures)]
        finished += [future.result() for future in set(futures)]
print("race futures", finished)
MPI.COMM_WORLD.barrier()
