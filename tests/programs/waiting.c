/* The last rank sends rank 0 three messages, and all meet at a barrier. With "compute" it first
 * spends four seconds outside MPI; with "deadlock" rank 0 waits for a fourth message, and with
 * "poll" it polls for one while it reads the clock. */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

enum { MESSAGES = 3, TAG = 7, SECONDS = 4 };

int main(int argc, char **argv)
{
    int rank;
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == size - 1 && strcmp(argv[1], "compute") == 0)
        sleep(SECONDS);
    for (int i = 0; rank == size - 1 && i < MESSAGES; i++)
        MPI_Send(&i, 1, MPI_INT, 0, TAG, MPI_COMM_WORLD);
    int wanted = MESSAGES + (strcmp(argv[1], "deadlock") == 0);
    for (int i = 0, value; rank == 0 && i < wanted; i++)
        MPI_Recv(&value, 1, MPI_INT, size - 1, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int found = rank != 0 || strcmp(argv[1], "poll") != 0; !found; MPI_Wtime())
        MPI_Iprobe(size - 1, TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
