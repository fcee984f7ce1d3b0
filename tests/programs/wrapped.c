/* A program with a PMPI wrapper of its own. It has two races, and then hangs. */
#include <mpi.h>

#ifdef INLINED
#define HELPER static inline __attribute__((always_inline))
#else
#define HELPER static __attribute__((noinline))
#endif

static volatile int receives;

HELPER int counted(void *data, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
                   MPI_Status *status)
{
    int result = PMPI_Recv(data, count, type, source, tag, comm, status);
    receives++;
    return result;
}

#ifdef INLINED
inline
    __attribute__((always_inline))
#else
__attribute__((noinline))
#endif
    int
    MPI_Recv(void *data, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
             MPI_Status *status)
{
    int result = counted(data, count, type, source, tag, comm, status);
    receives++;
    return result;
}

int main(int argc, char **argv)
{
    int rank, first = 0, second = 0, never;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int tag = 0; rank && tag < 2; tag++)
        MPI_Send(&rank, 1, MPI_INT, 0, tag, MPI_COMM_WORLD);
    for (int i = 0; !rank && i < 2; i++)
        MPI_Recv(&first, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; !rank && i < 2; i++)
        MPI_Recv(&second, 1, MPI_INT, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (!rank)
        MPI_Recv(&never, 1, MPI_INT, 1, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
}
