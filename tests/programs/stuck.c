/* stuck MODE [THREADS]: two ranks whose threads hang, or only seem to. A comment "at NAME" marks
 * each line that a report must give.
 *
 *   many       that many threads of each rank wait for messages, after as many have come and gone
 *   message    a thread holds a mutex in MPI_Recv, and the thread that would send needs the mutex
 *   mutexes    two threads of rank 0 take two mutexes in opposite orders, while main joins them
 *   condition  main waits for a signal from a thread that is in MPI_Recv
 *   omp-lock   the master holds a lock at a barrier, and the other thread needs the lock
 *   critical   like "message", in a critical section
 *   slow       rank 0 joins a thread that sleeps, and then two that play ping-pong; no hang
 *   stall      under timing 1 only, the thread that is to send waits on a semaphore for ever
 */
#include <omp.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "tests/programs/race.h"

enum { MOST_THREADS = 256 };

static pthread_mutex_t mutexes[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static sem_t semaphores[2];
static int value;

static void run_threads(int count, void *(*routine)(void *))
{
    pthread_t threads[MOST_THREADS];
    REQUIRE(count <= MOST_THREADS);
    for (int i = 0; i < count; i++)
        REQUIRE(pthread_create(&threads[i], NULL, routine, (void *)(intptr_t)i) == 0);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL); /* at join */
}

static void *pass_by(void *number)
{
    send_int(0, MPI_PROC_NULL, 0, WORLD);
    return number;
}

/* A library's workers often block every signal. */
static void *await_message(void *number)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    int tag = (int)(intptr_t)number;
    MPI_Recv(&tag, 1, MPI_INT, !rank, tag, WORLD, MPI_STATUS_IGNORE); /* at many */
    return number;
}

static void receive_with_lock(void)
{
    gate_open(0);
    MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE); /* at receive */
}

static void *exchange_under_mutex(void *number)
{
    if (number)
        gate_wait(0);
    pthread_mutex_lock(&mutexes[0]); /* at mutex */
    if (number)
        send_int(0, 1, 0, WORLD);
    else
        receive_with_lock();
    pthread_mutex_unlock(&mutexes[0]);
    return number;
}

static void *take_both(void *number)
{
    int own = number != NULL;
    pthread_mutex_lock(&mutexes[own]);
    gate_open(own);
    gate_wait(!own);
    pthread_mutex_lock(&mutexes[!own]); /* at second */
    return number;
}

static void *receive_and_signal(void *number)
{
    receive_with_lock();
    pthread_cond_signal(&condition);
    return number;
}

static void await_condition(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, receive_and_signal, NULL) == 0);
    pthread_mutex_lock(&mutexes[0]);
    for (;;)
        pthread_cond_wait(&condition, &mutexes[0]); /* at condition */
}

static void hold_lock_at_barrier(void)
{
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() == 1)
            gate_wait(0);
        omp_set_lock(&lock); /* at omp-lock */
        gate_open(0);
#pragma omp barrier /* at barrier */
        omp_unset_lock(&lock);
    }
}

static void exchange_in_critical(void)
{
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() == 0)
            gate_wait(0);
#pragma omp critical /* at critical */
        if (omp_get_thread_num() == 0)
            send_int(0, 1, 0, WORLD);
        else
            receive_with_lock();
    }
}

static void *doze(void *number)
{
    sleep_ms(1500);
    return number;
}

/* Nearly all the time, both are in sem_wait. */
static void *play(void *number)
{
    int own = number != NULL;
    double end = MPI_Wtime() + 1.5;
    for (int is_over = 0; !is_over;) {
        sem_wait(&semaphores[own]);
        is_over = value |= MPI_Wtime() > end;
        sem_post(&semaphores[!own]);
    }
    return number;
}

static void *send_unless_stalled(void *number)
{
    if (timing)
        sem_wait(&semaphores[1]);
    send_int(0, 1, 0, WORLD);
    return number;
}

static void run_rank_0(const char *mode)
{
    if (strcmp(mode, "message") == 0) {
        run_threads(2, exchange_under_mutex);
    } else if (strcmp(mode, "mutexes") == 0) {
        run_threads(2, take_both);
    } else if (strcmp(mode, "condition") == 0) {
        await_condition();
    } else if (strcmp(mode, "omp-lock") == 0) {
        hold_lock_at_barrier();
    } else if (strcmp(mode, "critical") == 0) {
        exchange_in_critical();
    } else if (strcmp(mode, "slow") == 0) {
        run_threads(1, doze);
        run_threads(2, play);
        send_int(0, 1, 0, WORLD);
    } else {
        run_threads(1, send_unless_stalled);
    }
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    steer_start(WORLD);
    steer_round();
    sem_init(&semaphores[0], 0, 1);
    sem_init(&semaphores[1], 0, 0);
    if (strcmp(argv[1], "many") == 0) {
        int count = (int)strtol(argv[2], NULL, 10);
        run_threads(count, pass_by);
        run_threads(count, await_message);
    } else if (rank == 0) {
        run_rank_0(argv[1]);
    } else {
        MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE); /* at other */
    }
    return MPI_Finalize();
}
