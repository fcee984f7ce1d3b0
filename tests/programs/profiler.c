/* A PMPI tool, which counts receives. */
#include <mpi.h>
#include <stdio.h>

static int receives;

int MPI_Recv(void *buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
             MPI_Status *status)
{
    receives += source == MPI_ANY_SOURCE;
    return PMPI_Recv(buffer, count, type, source, tag, comm, status);
}

int MPI_Finalize(void)
{
    int total;
    PMPI_Allreduce(&receives, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (receives)
        printf("profiler: %d wildcard receives\n", total);
    return PMPI_Finalize();
}
