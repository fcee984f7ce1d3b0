/* Makes up programs with threads from seeds, and runs them one after another. None has a data race.
 *
 *   hybrid FIRST-SEED COUNT
 *
 * A program is a few teams, of OpenMP or of pthreads. All threads of all ranks draw the same list
 * of deeds, so they meet at the same barriers and exchange as many messages as they send. What a
 * thread sees in a deed goes into its own digest, and from there into what it leaves for others.
 */
#include <omp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tests/programs/race.h"

enum { TEAMS = 3, MOST_THREADS = 5, MOST_DEEDS = 10, ITEMS = 12 };

/* Each is guarded by the lock of its name. */
static struct {
    uint64_t mutex, rwlock, spin, semaphore, critical, omp_lock, ordered, chain;
    int arrived, meetings; /* under the mutex */
    double sum;
} data;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_spinlock_t spin;
static pthread_barrier_t barrier;
static sem_t semaphore;
static omp_lock_t omp_lock;

static uint64_t team_seed, digests[MOST_THREADS];
static int threads;

/* `plan` is the same on all threads. `pauses` follows the timing, and decides nothing else. */
static _Thread_local uint64_t plan, pauses, digest;

static int draw(uint64_t *state, int limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (int)((*state >> 33) % (uint64_t)limit);
}

static void observe(uint64_t value)
{
    digest = (digest ^ value) * 0x100000001b3U;
}

static void observe_real(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    observe(bits);
}

static void dawdle(void)
{
    if (draw(&pauses, 3) == 0)
        usleep((useconds_t)draw(&pauses, 200));
}

static void trade(uint64_t *value)
{
    observe(*value);
    *value = digest;
    dawdle();
}

static void use_mutex(void)
{
    int way = draw(&plan, 3);
    struct timespec soon;
    clock_gettime(CLOCK_REALTIME, &soon);
    soon.tv_nsec += soon.tv_nsec < 999000000 ? 100000 : 0;
    int error = way == 0   ? pthread_mutex_lock(&mutex)
                : way == 1 ? pthread_mutex_trylock(&mutex)
                           : pthread_mutex_timedlock(&mutex, &soon);
    observe((uint64_t)error);
    if (!error) {
        trade(&data.mutex);
        pthread_mutex_unlock(&mutex);
    }
}

static void use_rwlock(void)
{
    if (digest >> 40 & 1) {
        pthread_rwlock_rdlock(&rwlock);
        observe(data.rwlock);
    } else {
        pthread_rwlock_wrlock(&rwlock);
        trade(&data.rwlock);
    }
    pthread_rwlock_unlock(&rwlock);
}

static void use_spin(void)
{
    pthread_spin_lock(&spin);
    observe(data.spin);
    data.spin = digest;
    pthread_spin_unlock(&spin);
}

static void use_semaphore(void)
{
    if (sem_trywait(&semaphore) != 0) {
        observe(1);
        sem_wait(&semaphore);
    }
    trade(&data.semaphore);
    sem_post(&semaphore);
}

static void meet_at_condition(void)
{
    pthread_mutex_lock(&mutex);
    int meeting = data.meetings;
    observe((uint64_t)data.arrived);
    if (++data.arrived == threads) {
        data.arrived = 0;
        data.meetings++;
        pthread_cond_broadcast(&condition);
    }
    while (data.meetings == meeting)
        pthread_cond_wait(&condition, &mutex);
    trade(&data.mutex);
    pthread_mutex_unlock(&mutex);
}

static void meet_at_barrier(void)
{
    observe((uint64_t)pthread_barrier_wait(&barrier));
}

/* Any thread may get any thread's message. */
static void exchange(void)
{
    int is_locked = draw(&plan, 2);
    int tag = draw(&plan, 1000);
    uint64_t sent = digest;
    uint64_t received;
    MPI_Request request;
    if (is_locked)
        pthread_mutex_lock(&mutex);
    MPI_Isend(&sent, 1, MPI_UINT64_T, (rank + 1) % size, tag, WORLD, &request);
    if (is_locked)
        pthread_mutex_unlock(&mutex);
    MPI_Recv(&received, 1, MPI_UINT64_T, MPI_ANY_SOURCE, tag, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    observe(received);
}

static void use_critical(void)
{
#pragma omp critical(data)
    trade(&data.critical);
}

static void use_omp_lock(void)
{
    if (!omp_test_lock(&omp_lock)) {
        observe(1);
        omp_set_lock(&omp_lock);
    }
    trade(&data.omp_lock);
    omp_unset_lock(&omp_lock);
}

static double share(void)
{
    return 1.0 / (double)(3 + digest % 1000);
}

static void add_atomically(void)
{
    double term = share();
#pragma omp atomic
    data.sum += term;
}

static void take_item(int item)
{
    observe((uint64_t)item);
    dawdle();
}

static void run_loop(void)
{
    int way = draw(&plan, 3);
    if (way == 0) { /* NOLINT(bugprone-branch-clone): it does not read the directives */
#pragma omp for schedule(dynamic, 1 + threads % 3) nowait
        for (int i = 0; i < ITEMS; i++)
            take_item(i);
    } else if (way == 1) {
#pragma omp for schedule(guided, 1 + threads % 2)
        for (int i = ITEMS; i > 0; i -= 2)
            take_item(i);
    } else {
#pragma omp for schedule(dynamic) ordered
        for (int i = 0; i < ITEMS; i++) {
            take_item(i);
#pragma omp ordered
            trade(&data.ordered);
        }
    }
}

static double total;

static void reduce(void)
{
#pragma omp for schedule(dynamic) reduction(+ : total)
    for (int i = 0; i < ITEMS; i++) {
        take_item(i);
        total += share();
    }
    observe_real(total);
#pragma omp barrier
}

static void run_sections(void)
{
#pragma omp single nowait
    take_item(0);
#pragma omp sections
    {
#pragma omp section
        take_item(1);
#pragma omp section
        use_critical();
    }
}

static void run_tasks(void)
{
    int is_chained = draw(&plan, 2);
#pragma omp single
    for (int i = 0; i < ITEMS; i++) {
        if (is_chained && i % 3 == 0) {
#pragma omp task depend(inout : data.chain)
            trade(&data.chain);
        } else {
#pragma omp task
            {
#pragma omp task
                use_critical();
                take_item(i);
#pragma omp taskwait
            }
        }
    }
}

static void *run_thread(void *slot)
{
    enum { OF_PTHREADS = 7 };
    static void (*const deeds[])(void) = {
        use_mutex,       use_rwlock, use_spin,     use_semaphore, meet_at_condition,
        meet_at_barrier, exchange,   use_critical, use_omp_lock,  add_atomically,
        run_loop,        reduce,     run_sections, run_tasks};
    uint64_t *result = slot;
    plan = team_seed;
    digest = *result;
    pauses = ~team_seed * (uint64_t)(1 + 2 * (result - digests)) + (uint64_t)(2 * rank + timing);
    int choices = omp_in_parallel() ? COUNT_OF(deeds) : OF_PTHREADS;
    for (int left = 1 + draw(&plan, MOST_DEEDS); left > 0; left--) {
        dawdle();
        deeds[draw(&plan, choices)]();
    }
    *result = digest;
    return NULL;
}

static void run_team(int is_openmp)
{
    pthread_barrier_init(&barrier, NULL, (unsigned)threads);
    if (is_openmp) {
#pragma omp parallel num_threads(threads)
        run_thread(&digests[omp_get_thread_num()]);
    } else {
        pthread_t ids[MOST_THREADS];
        int count = threads;
        for (int i = 0; i < count; i++)
            REQUIRE(pthread_create(&ids[i], NULL, run_thread, &digests[i]) == 0);
        for (int i = 0; i < count; i++)
            pthread_join(ids[i], NULL);
    }
    pthread_barrier_destroy(&barrier);
    MPI_Barrier(WORLD);
}

static uint64_t run_program(uint64_t seed)
{
    uint64_t state = seed * 0x9e3779b97f4a7c15U;
    memset(&data, 0, sizeof data);
    total = 0;
    for (int i = 0; i < MOST_THREADS; i++)
        digests[i] = 1 + (uint64_t)(rank * MOST_THREADS + i);
    for (int team = 0; team < TEAMS; team++) {
        threads = 2 + draw(&state, MOST_THREADS - 1);
        team_seed = ~state;
        run_team(draw(&state, 3));
    }
    digest = 1;
    observe_real(data.sum);
    for (int i = 0; i < MOST_THREADS; i++)
        observe(digests[i]);
    return digest;
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    steer_start(WORLD);
    REQUIRE(argc == 3 && provided == MPI_THREAD_MULTIPLE);
    pthread_spin_init(&spin, PTHREAD_PROCESS_PRIVATE);
    sem_init(&semaphore, 0, 1);
    omp_init_lock(&omp_lock);
    uint64_t first = strtoull(argv[1], NULL, 10);
    for (uint64_t seed = first; seed < first + strtoull(argv[2], NULL, 10); seed++)
        say("varies seed %llu: %016llx", (unsigned long long)seed,
            (unsigned long long)run_program(seed));
    return MPI_Finalize();
}
