/* Rank 1 fails at an awkward moment, or in an awkward way: edges WHEN HOW.
 *
 * WHEN is "before" MPI_Init, "after" it, or "later", once rank 1 has sent some long messages. With
 * "aside", a second thread fails then, while the first is in MPI. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "tests/programs/race.h"

enum { LONG = 1 << 20, BLOCK = 5000, BALLAST = 256 << 20 };

static const char *how;
static char message[LONG];

static int is(const char *name)
{
    return strcmp(how, name) == 0;
}

/* The blocks are too large for the caches that glibc uses without its lock. */
static void misuse_heap(void)
{
    char *volatile block = malloc(BLOCK);
    char *volatile next = malloc(BLOCK);
    for (int i = 0; is("overrun") && i < BLOCK + 100; i++)
        ((volatile char *)block)[i] = 'A';
    if (is("double-free"))
        free(block);
    free(block); /* NOLINT(clang-analyzer-unix.Malloc) */
    free(next);
}

/* A big file on descriptor 0 is freed after the launcher's socket has closed, which leaves the
 * launcher's victims the time to be dead first. */
static void await_slow_death(void)
{
    int ballast = memfd_create("ballast", 0);
    REQUIRE(posix_fallocate(ballast, 0, BALLAST) == 0);
    dup2(ballast, STDIN_FILENO);
    close(ballast);
    say("is ready");
    for (;;)
        pause();
}

static void fail(void)
{
    fprintf(stderr, "failing at %ld\n", (long)clock());
    if (is("mpi-abort"))
        MPI_Abort(WORLD, 3);
    if (is("exit"))
        exit(3);
    if (is("_exit"))
        _exit(3); /* the abrupt exit */
    if (is("quick_exit"))
        quick_exit(3);
    if (is("kill"))
        raise(SIGKILL);
    if (is("slowly"))
        await_slow_death();
    if (is("double-free") || is("overrun"))
        misuse_heap();
#ifdef MPI_ERRORS_ABORT
    if (is("errors-abort")) {
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ABORT);
        send_int(0, size, 0, WORLD);
    }
#endif
    abort();
}

/* As an MPI does that finds its peer gone: rank 1 aborts inside a call, and only then can rank 0's
 * death be noticed. */
static int lose_peer(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    gate_open(0);
    abort();
}

static void suffer_from_kill(void)
{
    int key;
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, lose_peer, &key, NULL);
    MPI_Comm_set_attr(comm, key, NULL);
    if (rank == 1)
        MPI_Comm_free(&comm);
    gate_wait(0);
    if (rank == 0)
        be_killed_in(20000000);
}

static void *watch(void *unused)
{
    sleep_ms(500);
    fail();
    return unused;
}

static int launchers_rank(void)
{
    const char *text = getenv("PMI_RANK") ? getenv("PMI_RANK") : getenv("OMPI_COMM_WORLD_RANK");
    return text ? (int)strtol(text, NULL, 10) : -1;
}

int main(int argc, char **argv)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    REQUIRE(argc == 3);
    how = argv[2];
    if (strcmp(argv[1], "before") == 0 && launchers_rank() == 1)
        fail();
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    if (strcmp(argv[1], "after") == 0 && rank == 1)
        fail();
    steer_start(WORLD);
    steer_round();
    if (is("lost-peer"))
        suffer_from_kill();
    MPI_Bcast(message, LONG, MPI_CHAR, 1, WORLD);
    if (rank == 1 && strcmp(argv[1], "aside") == 0) {
        pthread_create(&(pthread_t){0}, NULL, watch, NULL);
        receive_int(0, 0, WORLD);
    }
    if (rank == 1)
        fail();
    MPI_Barrier(WORLD);
    return MPI_Finalize();
}
