/* A long run on one rank, with a new tag for each message, many communicators, and one receive that
 * stays pending throughout. Prints by how much its memory grew after the first third. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/programs/race.h"

enum { MESSAGES = 600000, MESSAGES_PER_COMM = 100, TAG_LAST = 0 };

static long anonymous_kilobytes(void)
{
    char line[256];
    long kilobytes = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "RssAnon:", 8) == 0)
            kilobytes = strtol(line + 8, NULL, 10);
    REQUIRE(kilobytes > 0 && fclose(status) == 0);
    return kilobytes;
}

int main(void)
{
    steer_init();
    int last;
    int value;
    long before = 0;
    MPI_Request pending;
    MPI_Irecv(&last, 1, MPI_INT, MPI_ANY_SOURCE, TAG_LAST, WORLD, &pending);
    for (int tag = 1; tag <= MESSAGES; tag++) {
        MPI_Comm comm = WORLD;
        MPI_Request requests[2];
        if (tag % MESSAGES_PER_COMM == 0)
            MPI_Comm_dup(WORLD, &comm);
        MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, tag, comm, &requests[0]);
        MPI_Isend(&tag, 1, MPI_INT, 0, tag, comm, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        if (comm != WORLD)
            MPI_Comm_free(&comm);
        if (tag == MESSAGES / 3)
            before = anonymous_kilobytes();
    }
    printf("%ld\n", anonymous_kilobytes() - before);
    send_int(1, 0, TAG_LAST, WORLD);
    MPI_Wait(&pending, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
