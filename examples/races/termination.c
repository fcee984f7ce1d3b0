/* Termination is declared once every worker has said it is idle, with a task still on its way.
 *
 * The order to stop can then reach a worker before the task does. In the twin a worker is not idle
 * until the tasks that it gave away have been received.
 */
#include "common.h"

enum { TAG_TASK, TAG_IDLE, TAG_STOP, TASKS = 2 };

static int coordinate(void)
{
    for (int worker = 1; worker < size; worker++)
        MPI_Recv(NULL, 0, MPI_INT, worker, TAG_IDLE, WORLD, MPI_STATUS_IGNORE);
    for (int worker = 1; worker < size; worker++)
        MPI_Send(NULL, 0, MPI_INT, worker, TAG_STOP, WORLD);
    return 0;
}

static int labour(void)
{
    int done = 0;
    if (rank == 1) {
        if (fixed)
            MPI_Ssend(NULL, 0, MPI_INT, 2, TAG_TASK, WORLD);
        else
            MPI_Send(NULL, 0, MPI_INT, 2, TAG_TASK, WORLD);
        work();
        done++;
    }
    MPI_Send(NULL, 0, MPI_INT, 0, TAG_IDLE, WORLD);
    for (;; done++) {
        MPI_Status status;
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        if (status.MPI_TAG == TAG_STOP)
            return done;
    }
}

int main(int argc, char **argv)
{
    start(argc, argv, 3);
    int done = rank == 0 ? coordinate() : labour();
    int total;
    MPI_Reduce(&done, &total, 1, MPI_INT, MPI_SUM, 0, WORLD);
    assert(rank != 0 || total == TASKS);
    return MPI_Finalize();
}
