/* One of everything that a timeline shows, on 3 ranks: timeline finish|crash|hang [STREAM]
 *
 * Each message has a size of its own, by which tests/scenarios/export.py knows it. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tests/programs/steer.h"

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

enum { ROOM = 100 };
static char out[ROOM], in[ROOM], other_in[ROOM];

void oddly_named(const char *ending) __asm__("\"<img src=x onerror=hacked=1>\"");

static void stream(int count)
{
    for (int i = 0; i < count; i++) {
        if (rank == 1)
            MPI_Send(out, 1, MPI_CHAR, 0, 0, WORLD);
        if (rank == 0)
            MPI_Recv(in, 1, MPI_CHAR, 1, 0, WORLD, IGNORE);
    }
}

static void race(void)
{
    steer_race();
    if (rank != 0)
        MPI_Send(out, 10 + rank, MPI_CHAR, 0, 1, WORLD);
    for (int i = 0; i < 2 && rank == 0; i++) {
        MPI_Recv(in, ROOM, MPI_CHAR, MPI_ANY_SOURCE, 1, WORLD, IGNORE);
        gate_open(0);
    }
}

/* Three messages with the same ranks and tag, seen in the reverse of the order they were sent. */
static void cross(MPI_Comm reversed)
{
    MPI_Request requests[3];
    MPI_Status statuses[3];
    if (rank == 1) {
        MPI_Isend(out, 21, MPI_CHAR, 2, 2, WORLD, &requests[0]);
        MPI_Isend(out, 22, MPI_CHAR, 2, 2, WORLD, &requests[1]);
        MPI_Isend(out, 23, MPI_CHAR, 0, 2, reversed, &requests[2]);
        MPI_Waitall(3, requests, statuses);
    } else if (rank == 2) {
        MPI_Irecv(in, ROOM, MPI_CHAR, 1, 2, WORLD, &requests[0]);
        MPI_Irecv(other_in, ROOM, MPI_CHAR, 1, 2, WORLD, &requests[1]);
        MPI_Recv(out, ROOM, MPI_CHAR, 1, 2, reversed, IGNORE);
        MPI_Wait(&requests[1], IGNORE);
        MPI_Wait(&requests[0], IGNORE);
    }
}

static void odd_cases(void)
{
    MPI_Request request;
    int found;
    if (rank == 0) {
        MPI_Ssend(out, 31, MPI_CHAR, 1, 3, WORLD);
        MPI_Send(out, 32, MPI_CHAR, MPI_PROC_NULL, 3, WORLD);
    } else if (rank == 1) {
        MPI_Iprobe(0, 99, WORLD, &found, IGNORE);
        MPI_Probe(0, 3, WORLD, IGNORE);
        MPI_Recv(in, ROOM, MPI_CHAR, 0, 3, WORLD, IGNORE);
    } else {
        MPI_Sendrecv(out, 33, MPI_CHAR, 0, 3, in, ROOM, MPI_CHAR, 0, 3, MPI_COMM_SELF, IGNORE);
        MPI_Irecv(in, ROOM, MPI_CHAR, 0, 99, WORLD, &request);
        MPI_Cancel(&request);
        MPI_Wait(&request, IGNORE);
    }
}

static void between_groups(void)
{
    MPI_Comm side;
    MPI_Comm bridge;
    MPI_Comm_split(WORLD, rank == 0, 0, &side);
    MPI_Intercomm_create(side, 0, WORLD, rank == 0, 4, &bridge);
    if (rank == 0)
        MPI_Send(out, 41, MPI_CHAR, 1, 4, bridge);
    if (rank == 2)
        MPI_Recv(in, ROOM, MPI_CHAR, 0, 4, bridge, IGNORE);
}

int main(int argc, char **argv)
{
    MPI_Comm reversed;
    MPI_Request request;
    steer_init();
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    race();
    stream(argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0);
    cross(reversed);
    odd_cases();
    between_groups();
    MPI_Bcast(in, 8, MPI_CHAR, 0, reversed);
    MPI_Ibarrier(WORLD, &request);
    MPI_Wait(&request, IGNORE); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker) */
    if (strcmp(argv[1], "finish") != 0)
        oddly_named(argv[1]);
    MPI_Finalize();
    return 0;
}

#line 1 "<!--<script>&amp;\"'\xff\xe2\x80\xa8%s</script><img src=x onerror=hacked=1>.c"
__attribute__((noinline)) void oddly_named(const char *ending)
{
    steer_round();
    if (rank == 1)
        gate_open(1);
    if (rank == 2) {
        MPI_Send(out, 51, MPI_CHAR, 1, 9, WORLD);
        MPI_Send(out, 52, MPI_CHAR, 0, 5, WORLD);
        gate_open(0);
    }
    if (rank == 0) {
        MPI_Recv(in, ROOM, MPI_CHAR, 2, 5, WORLD, IGNORE);
        gate_wait(0);
        gate_wait(1);
        if (strcmp(ending, "crash") == 0)
            raise(SIGSEGV);
    }
    MPI_Recv(in, ROOM, MPI_CHAR, (rank + 1) % size, 6, WORLD, IGNORE);
}
