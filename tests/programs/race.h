/* The race that many test programs run: ranks 1 and 2 each send their rank to rank 0. */
#ifndef TESTS_PROGRAMS_RACE_H
#define TESTS_PROGRAMS_RACE_H

#include <signal.h>
#include <time.h>

#include "tests/programs/steer.h"

/* Open MPI 5 calls itself MPI 3.1, and has all of MPI 4.0 but the large counts. */
#define HAS_LARGE_COUNTS (MPI_VERSION >= 4)
#define HAS_MPI_4 (MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5)

#define WORLD MPI_COMM_WORLD
#define COUNT_OF(array) (int)(sizeof(array) / sizeof *(array))

static inline void send_int(int value, int destination, int tag, MPI_Comm comm)
{
    MPI_Send(&value, 1, MPI_INT, destination, tag, comm);
}

static inline int receive_int(int source, int tag, MPI_Comm comm)
{
    int value = -1;
    MPI_Recv(&value, 1, MPI_INT, source, tag, comm, MPI_STATUS_IGNORE);
    return value;
}

/* As from outside: the rank gets no chance to take note. 0 is never. */
static inline void be_killed_in(long nanoseconds)
{
    timer_t timer;
    static struct sigevent event;
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = SIGKILL;
    struct itimerspec setting = {{0, 0}, {0, nanoseconds}};
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    timer_settime(timer, 0, &setting, NULL);
}

/* `root` is what the senders call rank 0 in `comm`. Returns the winner on rank 0. */
static inline int race_on(MPI_Comm comm, int root, const char *name)
{
    int tag = 1000 + steer_race();
    if (rank == 1 || rank == 2)
        send_int(rank, root, tag, comm);
    if (rank != 0)
        return -1;
    int first = receive_int(MPI_ANY_SOURCE, tag, comm);
    gate_open(0);
    say_pair(name, first, receive_int(MPI_ANY_SOURCE, tag, comm));
    return first;
}

static inline int race(const char *name)
{
    return race_on(WORLD, 0, name);
}

#endif
