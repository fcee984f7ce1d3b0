"""Says what Python learns of the machine, and uses children."""

import multiprocessing
import os
import subprocess

from mpi4py import MPI


def main():
    copy = dict(os.environ)
    assert "PATH" in copy
    facts = [os.getpid(), len(os.sched_getaffinity(0)), os.environ["CASE"], os.getenv("LATER")]
    forking = multiprocessing.get_context("fork")
    answer, question = forking.Pipe()
    worker = forking.Process(target=lambda: question.send(os.getpid()))
    worker.start()
    assert answer.recv() != os.getpid()
    worker.join()
    with subprocess.Popen(["sleep", "100"]) as child:
        child.terminate()
    assert child.returncode == -15
    with open(f"{os.environ['STEER_DIR']}/said.{MPI.COMM_WORLD.rank}", "w") as file:
        print(*facts, sep="\n", file=file)


main()
