/* makers ROUNDS: three threads of each rank make and free communicators at once, each from a parent
 * of its own, in every way in turn. Rank 0 says in which order its threads got theirs. */
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

#include "tests/programs/race.h"

enum { THREADS = 3, WAYS = 4 };

static MPI_Comm parents[THREADS];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static unsigned long order;
static int rounds;

static MPI_Comm make(MPI_Comm parent, int way)
{
    MPI_Comm made;
    MPI_Comm half;
    MPI_Request request;
    if (way == 0) {
        MPI_Comm_dup(parent, &made);
    } else if (way == 1) {
        MPI_Comm_split(parent, 0, rank, &made);
    } else if (way == 2) {
        MPI_Comm_split(parent, rank & 1, rank, &half);
        MPI_Intercomm_create(half, 0, parent, !(rank & 1), 9, &made);
        MPI_Comm_free(&half);
    } else {
        MPI_Comm_idup(parent, &made, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return made;
}

/* In the other timing, the threads with the later parents are slow on the later ranks. That only
 * mixes them up; a gate decides which is first. */
static void *run(void *context)
{
    const MPI_Comm *parent = context;
    int number = (int)(parent - parents);
    bool wins = number == (timing ? 0 : THREADS - 1);
    for (int round = 0; round < rounds; round++) {
        sleep_ms(timing ? number * rank * 2 : (THREADS - 1 - number) * (rank + 1));
        MPI_Comm made = make(*parent, round % WAYS);
        if (rank == 0 && round == 0 && !wins)
            gate_wait(0);
        pthread_mutex_lock(&mutex);
        order = order * 31 + (unsigned long)number;
        pthread_mutex_unlock(&mutex);
        if (rank == 0 && wins)
            gate_open(0);
        MPI_Barrier(made);
        MPI_Comm_free(&made);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    steer_start(WORLD);
    rounds = (int)strtol(argv[1], NULL, 10);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(WORLD, &parents[i]);
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, run, &parents[i]) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    if (rank == 0)
        say("race order %lx", order);
    return MPI_Finalize();
}
