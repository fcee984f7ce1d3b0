/* Ends badly, in the way that its argument names. The winner of a race is the guilty rank: rank 1
 * under timing 0. By the time it fails, the others are inside MPI_Sendrecv, waiting for it. */
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/programs/race.h"

enum { TAG_WAITING = 1, TAG_NEVER, TAG_EXTRA };

static const char *how;
static int guilty;

static int is(const char *name)
{
    return strcmp(how, name) == 0;
}

static int *volatile nowhere;

__attribute__((noinline)) static void write_to_nowhere(void)
{
    *nowhere = 1; /* the segfault */
}

__attribute__((noinline)) static int recurse(int depth)
{
    volatile char frame[512] = {(char)depth};
    return depth == INT_MAX ? 0 : recurse(depth + 1) + frame[0];
}

/* The other ranks' messages to the guilty one race. Under timing 0, rank 0's comes first. */
static void wait_to_send_extra(void)
{
    if ((rank == 0) == timing)
        gate_wait(0);
}

/* Rank 0's message is too long. Under timing 1 the other comes first, and fits. */
static void truncate_message(void)
{
    const int message[2] = {rank, rank};
    MPI_Request request;
    if (rank == guilty) {
        say("about to fail");
        say("survived with %d", receive_int(MPI_ANY_SOURCE, TAG_EXTRA, WORLD));
        MPI_Abort(WORLD, 99);
    }
    wait_to_send_extra();
    MPI_Isend(message, rank == 0 ? 2 : 1, MPI_INT, guilty, TAG_EXTRA, WORLD, &request);
}

/* The guilty rank never awaits its first wildcard, whose match releases a synchronous sender and
 * decides what the second one gets. */
static void leave_unawaited(void)
{
    static int unseen;
    MPI_Request request;
    if (rank == guilty) {
        MPI_Irecv(&unseen, 1, MPI_INT, MPI_ANY_SOURCE, TAG_EXTRA, WORLD, &request);
        say("second wildcard: %d", receive_int(MPI_ANY_SOURCE, TAG_EXTRA, WORLD));
        MPI_Irecv(&unseen, 1, MPI_INT, MPI_ANY_SOURCE, TAG_EXTRA + 1, WORLD, &request);
        return;
    }
    wait_to_send_extra();
    MPI_Ssend(&rank, 1, MPI_INT, guilty, TAG_EXTRA, WORLD);
    gate_open(0);
    if (rank == 0) /* and nothing that the guilty rank sees ever reveals this match */
        MPI_Ssend(&rank, 1, MPI_INT, guilty, TAG_EXTRA + 1, WORLD);
}

/* Wrong, but it works as long as MPI buffers a message of this size. */
static void send_before_receiving(void)
{
    static char message[2000];
    MPI_Send(message, sizeof message, MPI_CHAR, (rank + 1) % size, TAG_EXTRA, WORLD);
    MPI_Recv(message, sizeof message, MPI_CHAR, (rank + 2) % size, TAG_EXTRA, WORLD,
             MPI_STATUS_IGNORE);
}

static void poll_for_ever(void)
{
    for (int flag = 0; !flag; sched_yield())
        MPI_Iprobe(0, TAG_NEVER, WORLD, &flag, MPI_STATUS_IGNORE);
}

/* Leaves neither a page nor a crumb of the heap. */
static void exhaust_memory(void)
{
    static void *volatile taken;
    setrlimit(RLIMIT_AS, &(struct rlimit){2UL << 30, 2UL << 30});
    for (size_t bytes = 1 << 26; bytes > 0; bytes = bytes > 2048 ? bytes / 2 : bytes - 8)
        while ((taken = malloc(bytes)))
            continue;
    while (mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
        continue;
}

#ifdef THROW
void throw_uncaught(void);
#endif

__attribute__((noinline)) static void fail(void)
{
    say("about to fail");
    if (getenv("ENDINGS_STARVED"))
        exhaust_memory();
    for (long i = 0; is("run-on"); i++) {
        char name[32];
        snprintf(name, sizeof name, "absent-%ld", i);
        REQUIRE(access(name, F_OK) != 0);
    }
    if (is("complain")) {
        puts("no memory is left");
        exit(9);
    }
    if (is("overflow"))
        recurse(0);
    if (is("abort"))
        abort();
#ifdef THROW
    throw_uncaught();
#endif
    if (is("mpi-abort")) {
        MPI_Abort(WORLD, 42);
        say("MPI_Abort has returned");
    }
    if (is("bad-send"))
        MPI_Send(&rank, 1, MPI_INT, size, 0, WORLD);
    if (is("bad-receive"))
        receive_int(size, 0, WORLD);
    if (is("bad-probe"))
        MPI_Iprobe(size, 0, WORLD, &(int){0}, MPI_STATUS_IGNORE);
    if (is("exit"))
        exit(9);
    if (is("exit-0"))
        exit(0);
    if (is("deadlock"))
        receive_int(0, TAG_NEVER, WORLD);
    if (is("barrier"))
        MPI_Barrier(WORLD);
    if (is("polling"))
        poll_for_ever();
    while (is("asleep"))
        pause();
    write_to_nowhere();
    say("survived");
}

int main(int argc, char **argv)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_STACK, &(struct rlimit){8 << 20, 8 << 20});
    steer_init();
    REQUIRE(argc == 2);
    how = argv[1];
    guilty = race("race to be guilty");
    MPI_Bcast(&guilty, 1, MPI_INT, 0, WORLD);
    steer_round();
    if (is("unawaited"))
        leave_unawaited();
    if (is("eager"))
        send_before_receiving();
    if (is("truncate"))
        truncate_message();
    if (rank != guilty) {
        int never;
        MPI_Sendrecv(&rank, 1, MPI_INT, guilty, TAG_WAITING, &never, 1, MPI_INT, guilty, TAG_NEVER,
                     WORLD, MPI_STATUS_IGNORE);
        say("survived");
    }
    for (int i = 1; i < size; i++)
        say("waiting: rank %d", receive_int(MPI_ANY_SOURCE, TAG_WAITING, WORLD));
    fail();
    return MPI_Finalize();
}
