/* Sends its own name to the other ranks. Rank 1 then aborts, unless there is an argument. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    int rank;
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Bcast(argv[0], (int)strlen(argv[0]), MPI_CHAR, 1, MPI_COMM_WORLD);
    if (rank == 1 && argc == 1) {
        fprintf(stderr, "my name is %s\n", argv[0]);
        MPI_Abort(MPI_COMM_WORLD, 3);
    }
    if (argc == 1)
        MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
