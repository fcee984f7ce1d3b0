/* racy MODE: threads with data races.
 *
 *   count    four pthreads count without a lock, in loops too short to be preempted
 *   openmp   the same in an OpenMP team
 *   spin     two threads hand a token back and forth by spinning, and count their spins
 *   order    threads leave their marks, in an order that the timing decides
 *   late     the same, with nothing but sleeps
 *   sends    the same, and the last mark is the tag of a message
 */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "tests/programs/race.h"

enum { THREADS = 4, ROUNDS = 50 };

static volatile int counter, token, mark;
static unsigned long spins[THREADS];

static void *count(void *unused)
{
    for (int i = 0; i < ROUNDS; i++)
        counter++;
    return unused;
}

static void *spin(void *slot)
{
    unsigned long *own = slot;
    for (int i = 0; i < ROUNDS; i++) {
        while (token != own - spins)
            ++*own;
        token = !token;
    }
    return NULL;
}

static void *leave_mark(void *slot)
{
    int number = (int)((unsigned long *)slot - spins);
    if (number != timing)
        while (!token)
            sleep_ms(1);
    mark = mark * 10 + number + 1;
    token = 1;
    return NULL;
}

/* Under --serial a replay must have the recorded loops, so here the timing decides only a sleep. */
static void *leave_mark_late(void *slot)
{
    int number = (int)((unsigned long *)slot - spins);
    sleep_ms(400 * (number ^ timing));
    mark = mark * 10 + number + 1;
    return NULL;
}

static void run(void *(*routine)(void *), int threads)
{
    pthread_t ids[THREADS];
    for (int i = 0; i < threads; i++)
        REQUIRE(pthread_create(&ids[i], NULL, routine, &spins[i]) == 0);
    for (int i = 0; i < threads; i++)
        pthread_join(ids[i], NULL);
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    steer_start(WORLD);
    const char *mode = argv[1];
    if (strcmp(mode, "count") == 0) {
        run(count, THREADS);
    } else if (strcmp(mode, "openmp") == 0) {
#pragma omp parallel num_threads(THREADS)
        count(NULL);
    } else if (strcmp(mode, "spin") == 0) {
        run(spin, 2);
    } else {
        run(strcmp(mode, "late") == 0 ? leave_mark_late : leave_mark, 2);
    }
    if (strcmp(mode, "sends") == 0)
        MPI_Sendrecv_replace(&provided, 1, MPI_INT, rank, mark, rank, mark, WORLD,
                             MPI_STATUS_IGNORE);
    printf("lost %d, spins %lu %lu, marks %d\n", counter ? THREADS * ROUNDS - counter : 0, spins[0],
           spins[1], mark);
    return MPI_Finalize();
}
