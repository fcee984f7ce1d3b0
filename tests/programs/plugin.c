/* A solver that the host loads: it gathers by wildcard, and reads the clock. */
#include <mpi.h>
#include <time.h>

int gather(long *now);
int gather(long *now)
{
    int value = -1;
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    *now = time.tv_nsec;
    return value;
}
