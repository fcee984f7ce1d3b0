"""A task farm on mpi4py's scheduler thread, which gives each task to whichever rank is free."""

from mpi4py import MPI
from mpi4py.futures import MPICommExecutor


def work(task):
    return task, MPI.COMM_WORLD.rank, MPI.Wtime()


if __name__ == "__main__":
    with MPICommExecutor() as executor:
        for result in executor.map(work, range(30)) if executor else []:
            print("task", *result)
