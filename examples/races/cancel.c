/* A receive is cancelled when the rank has no time for it, and the cancel is taken to have worked.
 *
 * If the update came first, it is lost. The twin asks MPI_Test_cancelled.
 */
#include "common.h"

enum { UPDATES = 2 };

static void follow(void)
{
    int update;
    MPI_Request request;
    MPI_Status status;
    MPI_Irecv(&update, 1, MPI_INT, 1, 0, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    int cancelled = true;
    if (fixed)
        MPI_Test_cancelled(&status, &cancelled);
    for (int next = cancelled ? 0 : 1; next < UPDATES; next++) {
        MPI_Recv(&update, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
        assert(update == next);
    }
}

int main(int argc, char **argv)
{
    start(argc, argv, 2);
    if (rank == 0) {
        follow();
    } else {
        work();
        for (int update = 0; update < UPDATES; update++)
            MPI_Send(&update, 1, MPI_INT, 0, 0, WORLD);
    }
    return MPI_Finalize();
}
