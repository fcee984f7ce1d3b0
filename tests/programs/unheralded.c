/* After one race, rank 0 aborts or is killed while the others are far from their next MPI call. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tests/programs/steer.h"

int main(int argc, char **argv)
{
    steer_init();
    steer_round();
    if (rank != 0) {
        MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        /* Under timing 1, rank 0 is done long before this call. */
        sleep_ms(timing * 1500);
        MPI_Send(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
        gate_open(rank);
        for (;;)
            sleep_ms(1000);
    }
    for (int i = 1, value; i < size; i++) {
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        gate_wait(i);
    }
    if (argc > 1 && strcmp(argv[1], "kill") == 0)
        raise(SIGKILL);
    abort();
}
