/* Runs whose races and messages are known. The first argument names one. A comment that is a single
 * word lets a test find its line. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tests/programs/steer.h"

#define WORLD MPI_COMM_WORLD

static int value;

static int take_any(int tag, MPI_Comm comm)
{
    MPI_Status status;
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, tag, comm, &status); /* take */
    return status.MPI_SOURCE;
}

static void give(int to, int tag, MPI_Comm comm)
{
    MPI_Send(&rank, 1, MPI_INT, to, tag, comm); /* give */
}

/* Ranks 1 and 2 race for rank 0, which returns the winner. */
static int race(void)
{
    steer_race();
    if (rank == 1)
        MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD); /* one */
    if (rank == 2)
        MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD); /* two */
    if (rank != 0)
        return 0;
    MPI_Status status;
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &status); /* raced */
    gate_open(0);
    take_any(0, WORLD);
    return status.MPI_SOURCE;
}

/* Rank 0 answers the winner first, and rank 3 then sees a race that follows from that one. */
static void parting(void)
{
    int winner = race();
    if (rank == 0) {
        MPI_Send(&rank, 1, MPI_INT, winner, 1, WORLD); /* answer */
        MPI_Recv(&value, 1, MPI_INT, 3, 3, WORLD, MPI_STATUS_IGNORE);
        give(3 - winner, 1, WORLD);
    } else if (rank == 3) {
        take_any(2, WORLD);
        give(0, 3, WORLD);
        take_any(2, WORLD);
    } else {
        take_any(1, WORLD);
        give(3, 2, WORLD);
    }
}

/* Rank 3 has a race of its own, before the other in time, that rank 0 never hears of. */
static void race_aside(void)
{
    steer_round();
    if (rank == 3) {
        for (int i = 0; i < 2; i++)
            MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 5, WORLD, MPI_STATUS_IGNORE); /* aside */
        gate_open(0);
        return;
    }
    if (rank != 0)
        give(3, 5, WORLD);
    gate_wait(0);
}

static void crash(void)
{
    race_aside();
    if (race())
        raise(SIGSEGV); /* crash */
    MPI_Barrier(WORLD);
}

static void hang(void)
{
    race_aside();
    if (race())
        MPI_Recv(&value, 1, MPI_INT, 1, 7, WORLD, MPI_STATUS_IGNORE); /* stuck */
    if (rank == 2)
        MPI_Ssend(&rank, 1, MPI_INT, 1, 8, WORLD); /* unheard */
}

/* A crash with the allocator's lock held. */
static void corrupt(void)
{
    if (race()) {
        char *volatile block = malloc(5000);
        char *volatile guard = malloc(5000);
        free(block);
        free(block); /* NOLINT(clang-analyzer-unix.Malloc) */
        free(guard);
    }
}

static void arrivals(void)
{
    MPI_Request requests[3];
    for (int to = 1; to <= 3 && rank == 0; to++)
        MPI_Isend(&rank, 1, MPI_INT, to, 0, WORLD, &requests[to - 1]); /* early */
    MPI_Barrier(WORLD);
    if (rank == 0)
        MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    else
        take_any(0, WORLD);
}

static void loose(void)
{
    int data[4] = {0};
    MPI_Request requests[3];
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    if (rank == 0) {
        MPI_Irecv(data, 4, MPI_INT, 1, 1, WORLD, &requests[0]);
        MPI_Irecv(&value, 1, MPI_INT, 1, 2, WORLD, &requests[1]); /* unmatched */
        MPI_Irecv(&value, 1, MPI_INT, 1, 3, WORLD, &requests[2]); /* cancelled */
        MPI_Cancel(&requests[2]);
        MPI_Wait(&requests[2], MPI_STATUS_IGNORE);
    }
    MPI_Barrier(WORLD);
    if (rank == 0) {
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        MPI_Probe(1, 5, WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(data, 2, MPI_INT, 1, 5, WORLD, MPI_STATUS_IGNORE); /* cramped */
    } else {
        give(0, 1, WORLD);
        give(MPI_PROC_NULL, 1, WORLD);
        MPI_Send(data, 1, MPI_INT, 0, 4, WORLD); /* unreceived */
        MPI_Send(data, 4, MPI_INT, 0, 5, WORLD); /* large */
    }
    MPI_Barrier(WORLD);
    if (rank == 0)
        MPI_Abort(WORLD, 7);
    MPI_Barrier(WORLD);
}

static void choice(void)
{
    steer_race();
    if (rank != 0) {
        give(0, 0, WORLD);
        return;
    }
    int data[2];
    MPI_Request requests[2];
    for (int i = 0; i < 2; i++)
        MPI_Irecv(&data[i], 1, MPI_INT, i + 1, 0, WORLD, &requests[i]);
    for (int i = 0; i < 2; i++) {
        MPI_Waitany(2, requests, &value, MPI_STATUS_IGNORE); /* choice */
        gate_open(0);
    }
}

static void polls(void)
{
    for (int i = 0; i < 3 + timing && rank == 0; i++)
        MPI_Iprobe(1, 0, WORLD, &value, MPI_STATUS_IGNORE);
}

static const struct {
    const char *name;
    void (*run)(void);
} runs[] = {{"arrivals", arrivals}, {"choice", choice}, {"corrupt", corrupt}, {"crash", crash},
            {"hang", hang},         {"loose", loose},   {"parting", parting}, {"polls", polls}};

int main(int argc, char **argv)
{
    steer_init();
    for (size_t i = 0; i < sizeof runs / sizeof *runs; i++)
        if (argc > 1 && strcmp(argv[1], runs[i].name) == 0)
            runs[i].run();
    MPI_Finalize();
    return 0;
}
