/* Threads that race at every kind of lock and wait, with no data race: `locks MODE [THREADS]`.
 *
 * Each thread naps by a generator that the timing seeds, and each construct prints a digest of who
 * got what. There are too many races for two timings to agree.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

#include "libbase/kernel.h"
#include "libbase/support.h"
#include "tests/programs/steer.h"

#if defined(OLD_CONDITIONS) && defined(__x86_64__)
#define OLD(name) __asm__(".symver " #name ", " #name "@GLIBC_2.2.5")
OLD(pthread_cond_init);
OLD(pthread_cond_signal);
OLD(pthread_cond_broadcast);
OLD(pthread_cond_wait);
OLD(pthread_cond_timedwait);
#endif

enum { ROUNDS = 40, MOST_THREADS = 128, MICROSECOND = 1000 };

static int threads = 4;
static uint64_t shared, seen[MOST_THREADS];
static _Thread_local uint64_t seed;
static _Thread_local int me;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_spinlock_t spin;
static pthread_barrier_t barrier;
static sem_t semaphore;
static mtx_t mtx;
static cnd_t cnd;
static int tokens;

static void mix(uint64_t *digest, uint64_t value)
{
    *digest = (*digest + value + 1) * 1099511628211U;
}

static void nap(void)
{
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    usleep((seed >> 33) % 200);
}

static void note_turn(void)
{
    mix(&shared, (uint64_t)me);
    nap();
}

/* Whether it succeeded. */
static int note(int outcome)
{
    mix(&seen[me], (uint64_t)outcome);
    return outcome == 0;
}

static const struct timespec *soon(clockid_t clock)
{
    static _Thread_local struct timespec time;
    clock_gettime(clock, &time);
    time.tv_nsec += 100L * MICROSECOND;
    time.tv_sec += time.tv_nsec / BILLION;
    time.tv_nsec %= BILLION;
    return &time;
}

#if !__GLIBC_PREREQ(2, 31)
#define pthread_mutex_clocklock(mutex, clock, time) pthread_mutex_trylock(mutex)
#define pthread_rwlock_clockwrlock(lock, clock, time) pthread_rwlock_trywrlock(lock)
#define sem_clockwait(semaphore, clock, time) sem_trywait(semaphore)
#endif

static void mutexes(int round)
{
    if (note(round % 4 == 0   ? pthread_mutex_lock(&mutex)
             : round % 4 == 1 ? pthread_mutex_trylock(&mutex)
             : round % 4 == 2
                 ? pthread_mutex_timedlock(&mutex, soon(CLOCK_REALTIME))
                 : pthread_mutex_clocklock(&mutex, CLOCK_MONOTONIC, soon(CLOCK_MONOTONIC)))) {
        note_turn();
        pthread_mutex_unlock(&mutex);
    }
}

static void spins(int round)
{
    if (note(round % 2 ? pthread_spin_lock(&spin) : pthread_spin_trylock(&spin))) {
        mix(&shared, (uint64_t)me);
        pthread_spin_unlock(&spin);
    }
}

static void rwlocks(int round)
{
    int form = (round + me) % 7;
    if (!note(form == 0   ? pthread_rwlock_rdlock(&rwlock)
              : form == 1 ? pthread_rwlock_tryrdlock(&rwlock)
              : form == 2 ? pthread_rwlock_timedrdlock(&rwlock, soon(CLOCK_REALTIME))
              : form == 3 ? pthread_rwlock_wrlock(&rwlock)
              : form == 4 ? pthread_rwlock_trywrlock(&rwlock)
              : form == 5
                  ? pthread_rwlock_timedwrlock(&rwlock, soon(CLOCK_REALTIME))
                  : pthread_rwlock_clockwrlock(&rwlock, CLOCK_MONOTONIC, soon(CLOCK_MONOTONIC))))
        return;
    if (form < 3)
        mix(&seen[me], shared);
    else
        note_turn();
    pthread_rwlock_unlock(&rwlock);
}

static void semaphores(int round)
{
    int count;
    sem_getvalue(&semaphore, &count);
    note(count);
    int result = round % 4 == 0   ? sem_wait(&semaphore)
                 : round % 4 == 1 ? sem_trywait(&semaphore)
                 : round % 4 == 2
                     ? sem_timedwait(&semaphore, soon(CLOCK_REALTIME))
                     : sem_clockwait(&semaphore, CLOCK_MONOTONIC, soon(CLOCK_MONOTONIC));
    if (note(result ? errno : 0)) {
        note_turn();
        sem_post(&semaphore);
    }
}

static void conditions(int round)
{
    pthread_mutex_lock(&mutex);
    while (tokens == 0)
        note(round % 2 ? pthread_cond_wait(&condition, &mutex)
                       : pthread_cond_timedwait(&condition, &mutex, soon(CLOCK_REALTIME)));
    tokens--;
    pthread_mutex_unlock(&mutex);
    note_turn();
    pthread_mutex_lock(&mutex);
    tokens++;
    pthread_mutex_unlock(&mutex);
    (round % 3 ? pthread_cond_signal : pthread_cond_broadcast)(&condition);
}

static void c11(int round)
{
    if (!note(round % 3 == 0   ? mtx_lock(&mtx)
              : round % 3 == 1 ? mtx_trylock(&mtx)
                               : mtx_timedlock(&mtx, soon(CLOCK_REALTIME))))
        return;
    while (tokens == 0)
        note(round % 2 ? cnd_wait(&cnd, &mtx) : cnd_timedwait(&cnd, &mtx, soon(CLOCK_REALTIME)));
    tokens--;
    mtx_unlock(&mtx);
    note_turn();
    mtx_lock(&mtx);
    tokens++;
    cnd_signal(&cnd);
    mtx_unlock(&mtx);
}

static void barriers(int round)
{
    (void)round;
    note(pthread_barrier_wait(&barrier));
}

static void onces(int round)
{
    static pthread_once_t flags[ROUNDS];
    static once_flag c11_flags[ROUNDS];
    pthread_barrier_wait(&barrier);
    nap();
    if (round % 2)
        pthread_once(&flags[round], note_turn);
    else
        call_once(&c11_flags[round], note_turn);
}

static void *child(void *parents_seed)
{
    seed = *(uint64_t *)parents_seed;
    nap();
    return NULL;
}

static void joins(int round)
{
    pthread_t thread;
    uint64_t childs_seed = ~seed;
    REQUIRE(pthread_create(&thread, NULL, child, &childs_seed) == 0);
    while (!note(round % 2 ? pthread_tryjoin_np(thread, NULL)
                           : pthread_timedjoin_np(thread, NULL, soon(CLOCK_REALTIME))))
        nap();
}

static void unlock(void *held)
{
    mix(&shared, (uint64_t)me);
    pthread_mutex_unlock(held);
}

static void *await_cancellation(void *parent)
{
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    me = *(int *)parent;
    pthread_mutex_lock(&mutex);
    pthread_cleanup_push(unlock, &mutex);
    for (;;)
        pthread_cond_wait(&never, &mutex);
    pthread_cleanup_pop(0);
}

static void *await_post(void *never)
{
    sem_wait(never);
    return NULL;
}

static void cancellations(int round)
{
    pthread_t thread;
    sem_t never;
    sem_init(&never, 0, 0);
    REQUIRE((round % 4 ? pthread_create(&thread, NULL, await_cancellation, &me)
                       : pthread_create(&thread, NULL, await_post, &never)) == 0);
    nap();
    pthread_cancel(thread);
    void *result;
    REQUIRE(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
}

static void draws(int round)
{
    note(round % 2 ? rand() : (int)random()); /* NOLINT(cert-msc30-c,cert-msc50-cpp) */
}

static void prints(int round)
{
    if (round % 4 == 0) {
        flockfile(stdout);
        putchar('0' + me);
        fputs(" holds the stream", stdout);
        puts("");
        funlockfile(stdout);
    } else if (round % 4 == 1) {
        fwrite(&"0\n1\n2\n3\n"[me % 4 * 2L], 1, 2, stdout);
    } else {
        printf("thread %d is %.2f through\n", me, (double)round / ROUNDS);
    }
#ifdef REBUILT
    fprintf(stderr, "one more line\n");
#endif
    mutexes(0);
}

/* More events than a lane holds, since failed tries have a value. */
static void flood(int round)
{
    (void)round;
    pthread_mutex_lock(&mutex);
    for (int i = 0; i < 1000; i++)
        REQUIRE(pthread_mutex_trylock(&mutex) == EBUSY);
    note_turn();
    pthread_mutex_unlock(&mutex);
}

static void private_locks(int round)
{
    static _Thread_local pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
    for (int i = 0; i < 1000; i++) {
        pthread_mutex_lock(&own);
        note(round);
        pthread_mutex_unlock(&own);
    }
}

/* The thread that happens to take some turn crashes, or does not come back. The lock has changed
 * hands by then, since no thread has so many rounds. */
static void crash(int round)
{
    static int turns;
    (void)round;
    pthread_mutex_lock(&mutex);
    note_turn();
    if (++turns == ROUNDS + 1) {
        say("race crash %d %llx", me, (unsigned long long)shared);
        raise(getenv("LOCKS_KILL") ? SIGKILL : SIGSEGV);
    }
    pthread_mutex_unlock(&mutex);
}

/* It says who took each turn, until it is killed. */
static void endless(int round)
{
    for (;; round++) {
        pthread_mutex_lock(&mutex);
        say("varies turn %d", me);
        pthread_mutex_unlock(&mutex);
        for (int i = 0; i < 50; i++) {
            pthread_rwlock_rdlock(&rwlock);
            pthread_rwlock_unlock(&rwlock);
        }
        if (round % 8 == 0)
            nap();
    }
}

static bool is_asleep(pid_t thread)
{
    char text[512] = "";
    snprintf(text, sizeof text, "/proc/self/task/%d/stat", thread);
    long fd = KERNEL(openat, AT_FDCWD, text, O_RDONLY);
    KERNEL(read, fd, text, sizeof text - 1);
    KERNEL(close, fd);
    return strstr(text, ") S ");
}

/* One thread keeps the lock until the others have been seen asleep many times in a row. */
static void asleep(int round)
{
    static pid_t ids[MOST_THREADS];
    static int turns;
    if (round == 0) {
        ids[me] = (pid_t)KERNEL(gettid, 0);
        pthread_barrier_wait(&barrier);
    }
    pthread_mutex_lock(&mutex);
    note_turn();
    for (int calm = 0, tries = 0; turns == 0 && calm < 3 * threads && tries < 10000; tries++) {
        calm = tries % threads == me || is_asleep(ids[tries % threads]) ? calm + 1 : 0;
        usleep(calm ? 0 : 100);
        if (calm == 3 * threads)
            fputs("all others are asleep\n", stderr);
    }
    turns++;
    pthread_mutex_unlock(&mutex);
}

/* Under timing 0, both get their first lock. Under the other, thread 0 gets both. */
static void deadlock(int round)
{
    if (round > 0 || me > 1)
        return;
    if (timing && me)
        gate_wait(0);
    pthread_mutex_lock(me ? &second : &mutex);
    say("varies thread %d has one lock", me);
    if (timing == 0) {
        gate_open(me);
        gate_wait(!me);
    }
    pthread_mutex_lock(me ? &mutex : &second);
    say("thread %d has both", me);
    gate_open(0);
    pthread_mutex_unlock(&mutex);
    pthread_mutex_unlock(&second);
}

/* These do something else under timing 1, as after a data race. */
static void other_kind(int round)
{
    if (timing && me == 1 && round >= ROUNDS / 2)
        spins(1);
    else
        conditions(1);
}

static void fewer(int round)
{
    if (!timing || me != 1 || round < ROUNDS / 2)
        mutexes(0);
}

static void more(int round)
{
    mutexes(0);
    if (timing && me == 1 && round == ROUNDS - 1)
        mutexes(0);
}

/* Thread 1 goes first, so the record has no event of the step that it leaves out under timing 1. */
static void stuck(int round)
{
    static _Atomic int has_gone_first;
    while (me != 1 && !has_gone_first)
        sleep_ms(1);
    if (!timing || me != 1 || round != 0)
        mutexes(0);
    has_gone_first = 1;
    pthread_barrier_wait(&barrier);
}

typedef struct {
    const char *name;
    void (*round)(int);
    int is_usual;
} Construct;

static const Construct constructs[] = {
    {"mutexes", mutexes, 1},
    {"spins", spins, 1},
    {"rwlocks", rwlocks, 1},
    {"semaphores", semaphores, 1},
    {"conditions", conditions, 1},
    {"c11", c11, 1},
    {"barriers", barriers, 1},
    {"onces", onces, 1},
    {"joins", joins, 1},
    {"cancellations", cancellations, 1},
    {"draws", draws, 1},
    {"prints", prints, 1},
    {"flood", flood, 1},
    {"private", private_locks, 0},
    {"crash", crash, 0},
    {"endless", endless, 0},
    {"asleep", asleep, 0},
    {"deadlock", deadlock, 0},
    {"other-kind", other_kind, 0},
    {"fewer", fewer, 0},
    {"more", more, 0},
    {"stuck", stuck, 0},
};

static const Construct *current;

static int run(void *number)
{
    me = *(int *)number;
    seed = (uint64_t)timing * MOST_THREADS + (uint64_t)me;
    for (int round = 0; round < ROUNDS; round++) {
        nap();
        current->round(round);
    }
    return 0;
}

static uint64_t race(const Construct *construct)
{
    thrd_t all[MOST_THREADS];
    int numbers[MOST_THREADS];
    int count = threads;
    current = construct;
    for (int i = 0; i < count; i++) {
        numbers[i] = i;
        REQUIRE(thrd_create(&all[i], run, &numbers[i]) == thrd_success);
    }
    for (int i = 0; i < count; i++)
        thrd_join(all[i], NULL);
    uint64_t digest = shared;
    for (int i = 0; i < count; i++)
        mix(&digest, seen[i]);
    shared = 0;
    memset(seen, 0, sizeof seen);
    return digest;
}

int main(int argc, char **argv)
{
    threads = argc > 2 ? atoi(argv[2]) : threads;
    pthread_cond_init(&condition, NULL);
    pthread_spin_init(&spin, PTHREAD_PROCESS_PRIVATE);
    pthread_barrier_init(&barrier, NULL, (unsigned)threads);
    sem_init(&semaphore, 0, 1);
    mtx_init(&mtx, mtx_timed);
    cnd_init(&cnd);
    tokens = 1;
    const char *setting = getenv("STEER_TIMING");
    timing = setting && *setting == '1';
    int is_all = strcmp(argv[1], "all") == 0;
    uint64_t early = is_all ? race(&(Construct){"early", flood, 0}) : 0;

    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    steer_start(MPI_COMM_WORLD);
    steer_round();
    if (is_all)
        say("race before MPI_Init %llx", (unsigned long long)early);
    for (size_t i = 0; i < sizeof constructs / sizeof *constructs; i++) {
        if (is_all ? !constructs[i].is_usual : strcmp(argv[1], constructs[i].name) != 0)
            continue;
        say("race %s %llx", constructs[i].name, (unsigned long long)race(&constructs[i]));
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
    if (is_all)
        say("race after MPI_Finalize %llx", (unsigned long long)race(&constructs[0]));
    return 0;
}
