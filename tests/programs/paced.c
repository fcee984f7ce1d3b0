/* In each of ROUNDS rounds, every rank sends rank 0 ten messages, which it takes by wildcard.
 *
 * The test sets the pace. After round N, the last rank creates the file done.N in STEER_DIR, and
 * waits outside MPI until go.N is there. The others wait for it in MPI_Barrier.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/programs/race.h"

enum { MESSAGES = 10, NAP_MICROSECONDS = 10000 };

static void await_test(long round)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/done.%ld", getenv("STEER_DIR"), round);
    FILE *done = fopen(path, "w");
    REQUIRE(done && fclose(done) == 0);
    snprintf(path, sizeof path, "%s/go.%ld", getenv("STEER_DIR"), round);
    while (access(path, F_OK) != 0)
        usleep(NAP_MICROSECONDS);
}

int main(int argc, char **argv)
{
    steer_init();
    REQUIRE(argc == 2);
    for (long round = 1; round <= strtol(argv[1], NULL, 10); round++) {
        for (int i = 0; i < MESSAGES && rank > 0; i++)
            send_int(rank, 0, 0, WORLD);
        for (int i = 0, value; i < MESSAGES * (size - 1) && rank == 0; i++) {
            MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
            say("%d", value);
        }
        MPI_Barrier(WORLD);
        if (rank == size - 1)
            await_test(round);
        MPI_Barrier(WORLD);
    }
    return MPI_Finalize();
}
