/* A solver that the host loads: it gathers by wildcard, and reads the clock. It is given its
 * handles, since with RTLD_DEEPBIND it would not find the host's copies of Open MPI's. */
#include <mpi.h>
#include <time.h>

int gather(MPI_Comm comm, MPI_Datatype type, long *now);
int gather(MPI_Comm comm, MPI_Datatype type, long *now)
{
    int value = -1;
    MPI_Recv(&value, 1, type, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    *now = time.tv_nsec;
    return value;
}
