/* Every form of acquisition is one step, whose value is its error. One that fails orders nothing,
 * and a replay does not make it. One that succeeds is replayed by the form that waits. */
#include "libshim/os/locks.h"

#include <errno.h>
#include <semaphore.h>
#include <threads.h>

#include "libbase/kernel.h"
#include "libshim/os/clock.h"
#include "libshim/os/python_parking.h"

enum { NAP_NANOSECONDS = 10000000 };

typedef struct {
    SyncKind kind;
    SyncMode mode;
    HookId try, wait;
    int busy, timed_out;
} Family;

static const Family mutexes = {
    SYNC_MUTEX, SYNC_EXCLUSIVE, HOOK_pthread_mutex_trylock, HOOK_pthread_mutex_lock,
    EBUSY,      ETIMEDOUT};
static const Family semaphores = {SYNC_SEMAPHORE, SYNC_SHARED, HOOK_sem_trywait,
                                  HOOK_sem_wait,  EAGAIN,      ETIMEDOUT};

/* `clock` may be CLOCK_UNSTATED. */
static const struct timespec *deadline_of(Hook *hook, clockid_t *clock)
{
    const Word *stated = shim_hook_arg(hook, 'c');
    const Word *deadline = shim_hook_arg(hook, 'D');
    *clock = stated ? (clockid_t)*stated : deadline ? CLOCK_REALTIME : CLOCK_UNSTATED;
    deadline = deadline ? deadline : shim_hook_arg(hook, 'U');
    return deadline ? shim_pointer(*deadline) : NULL;
}

bool shim_locks_have_deadline(const Hook *hook)
{
    Hook copy = *hook;
    return deadline_of(&copy, &(clockid_t){0});
}

int shim_locks_forward(const Hook *hook)
{
    Hook copy = *hook;
    return (int)(shim_locks_have_deadline(hook) ? shim_on_timed_wait(&copy)
                                                : shim_hook_forward(hook));
}

/* No machine has been up for a billion seconds. */
void shim_locks_await_deadline(Hook *hook)
{
    clockid_t clock;
    const struct timespec *deadline = deadline_of(hook, &clock);
    struct timespec room;
    deadline = shim_side_deadline(clock, deadline, &room, hook->caller);
    if (deadline && clock == CLOCK_UNSTATED)
        clock = deadline->tv_sec > BILLION ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    while (deadline && KERNEL(clock_nanosleep, clock, TIMER_ABSTIME, deadline, NULL) == -EINTR)
        continue;
}

void shim_locks_await_cancellation(const SyncStep *step)
{
    while (shim_sync_is_replayed()) {
        pthread_testcancel();
        KERNEL(nanosleep, &(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
        shim_sync_idle(step);
    }
}

static int error_of(const Family *family, int result)
{
    return family == &semaphores && result ? errno : result;
}

static int call(const Family *family, HookId id, const void *object)
{
    return error_of(family, ((int (*)(const void *))shim_hook_real(id))(object));
}

static bool is_acquired(uint64_t error)
{
    return error == 0 || error == EOWNERDEAD;
}

static void end(SyncStep *step, int error)
{
    step->value = (uint64_t)error;
    if (!is_acquired(step->value))
        step->object = NULL;
    shim_sync_end(step);
}

/* Only the recording's signal may interrupt a wait. */
static int take_in_turn(const Family *family, SyncStep *step)
{
    int error = call(family, family->try, step->object);
    if (error != family->busy)
        return error;
    shim_sync_block(step);
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    while ((error = call(family, family->wait, step->object)) == EINTR)
        continue;
    pthread_setcancelstate(cancel_state, NULL);
    shim_sync_unblock();
    return error;
}

/* libc may refuse a deadline even when it need not wait. */
static bool may_try_first(Hook *hook)
{
    clockid_t clock;
    const struct timespec *deadline = deadline_of(hook, &clock);
    return !deadline || (deadline->tv_nsec >= 0 && deadline->tv_nsec < BILLION &&
                         (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC));
}

static void on_cancellation(void *step)
{
    shim_sync_unblock();
    end(step, ECANCELED);
}

/* A wait for a semaphore is a cancellation point even when it need not wait. */
static int take_freely(const Family *family, Hook *hook, SyncStep *step)
{
    if (hook->id == family->try || (family != &semaphores && may_try_first(hook))) {
        int error = call(family, family->try, step->object);
        if (hook->id == family->try || error != family->busy)
            return error;
    }
    int error;
    step->is_timed = shim_locks_have_deadline(hook);
    shim_sync_block(step);
    pthread_cleanup_push(on_cancellation, step);
    error = error_of(family, shim_locks_forward(hook));
    pthread_cleanup_pop(false);
    shim_sync_unblock();
    return error;
}

/* The program counts on its signal's handler having run. */
static void await_interruption(Hook *hook, SyncStep *step)
{
    if (shim_thread.has_signals) {
        shim_sync_block(step);
        if (shim_locks_forward(hook) == 0)
            HOOK_REAL(sem_post)(shim_pointer(hook->args[0]));
        shim_sync_unblock();
    }
}

/* A call that waits must not be given the failure of a try. */
static bool is_possible(const Family *family, Hook *hook, const SyncStep *step)
{
    int error = (int)step->value;
    if ((error != family->busy || hook->id == family->try) &&
        (error != family->timed_out || deadline_of(hook, &(clockid_t){0})))
        return true;
    shim_sync_depart(hook->caller, "waits for a lock where the record has a try that failed");
    return false;
}

static int acquire(const Family *family, Hook *hook)
{
    SyncStep step = {.kind = family->kind,
                     .mode = family->mode,
                     .object = shim_pointer(hook->args[0]),
                     .caller = hook->caller,
                     .series = shim_sync_series_of(hook->caller)};
    int error;
    if (!shim_sync_begin(&step) || !is_possible(family, hook, &step))
        error = take_freely(family, hook, &step);
    else if (is_acquired(step.value))
        error = take_in_turn(family, &step);
    else if ((error = (int)step.value) == family->timed_out)
        shim_locks_await_deadline(hook);
    else if (error == EINTR && family == &semaphores)
        await_interruption(hook, &step);
    end(&step, error);
    if (error != ECANCELED)
        return error;
    shim_locks_await_cancellation(&step);
    return error_of(family, shim_locks_forward(hook));
}

static Word on_lock(const Family *family, Hook *hook)
{
    return (Word)(shim_sync_is_programs(hook->caller) ? acquire(family, hook)
                                                      : shim_locks_forward(hook));
}

void shim_locks_retake(pthread_mutex_t *mutex, bool is_held, const void *caller, int *error)
{
    SyncStep step = {.kind = SYNC_MUTEX, .mode = SYNC_EXCLUSIVE, .object = mutex, .caller = caller};
    shim_sync_begin(&step);
    if (!is_held && take_in_turn(&mutexes, &step) == EOWNERDEAD)
        *error = EOWNERDEAD;
    shim_sync_end(&step);
}

static COLD Word take_slowly(pthread_mutex_t *mutex, const void *caller)
{
    return (Word)acquire(&mutexes, &(Hook){HOOK_pthread_mutex_lock, caller, {(Word)mutex}});
}

static COLD Word end_slowly(pthread_mutex_t *mutex, const void *caller, int error)
{
    end(&(SyncStep){.kind = SYNC_MUTEX, .object = mutex, .caller = caller, .other = SYNC_NOBODY},
        error);
    return (Word)error;
}

Word shim_locks_take_quickly(pthread_mutex_t *mutex, const void *caller)
{
    int error = shim_side_sync_may_skip_begin() ? HOOK_REAL(pthread_mutex_trylock)(mutex) : EBUSY;
    if (LIKELY(!error && shim_side_sync_end_quickly(mutex)))
        return 0;
    return error == EBUSY ? take_slowly(mutex, caller) : end_slowly(mutex, caller, error);
}

Word shim_on_mutex(Hook *hook)
{
    pthread_mutex_t *mutex = shim_pointer(hook->args[0]);
    if (UNLIKELY(shim_gil_has(mutex)))
        return shim_gil_lock(hook);
    if (!shim_sync_is_programs(hook->caller))
        return (Word)shim_locks_forward(hook);
    if (hook->id != HOOK_pthread_mutex_lock || shim.sees_every_step ||
        shim_sync_series_of(hook->caller) != SERIES_MAIN)
        return (Word)acquire(&mutexes, hook);
    return shim_locks_take_quickly(mutex, hook->caller);
}

Word shim_on_mtx(Hook *hook)
{
    static const Family family = {SYNC_MUTEX,    SYNC_EXCLUSIVE, HOOK_mtx_trylock,
                                  HOOK_mtx_lock, thrd_busy,      thrd_timedout};
    return on_lock(&family, hook);
}

Word shim_on_spin(Hook *hook)
{
    static const Family family = {
        SYNC_SPIN, SYNC_EXCLUSIVE, HOOK_pthread_spin_trylock, HOOK_pthread_spin_lock,
        EBUSY,     ETIMEDOUT};
    return on_lock(&family, hook);
}

Word shim_on_read_lock(Hook *hook)
{
    static const Family family = {
        SYNC_READ_LOCK, SYNC_SHARED, HOOK_pthread_rwlock_tryrdlock, HOOK_pthread_rwlock_rdlock,
        EBUSY,          ETIMEDOUT};
    return on_lock(&family, hook);
}

Word shim_on_write_lock(Hook *hook)
{
    static const Family family = {
        SYNC_WRITE_LOCK, SYNC_EXCLUSIVE, HOOK_pthread_rwlock_trywrlock, HOOK_pthread_rwlock_wrlock,
        EBUSY,           ETIMEDOUT};
    return on_lock(&family, hook);
}

Word shim_on_semaphore(Hook *hook)
{
    if (!shim_sync_is_programs(hook->caller))
        return hook->id == HOOK_sem_wait ? shim_on_blocking(hook) : (Word)shim_locks_forward(hook);
    bool parks = shim_python_parks_on(hook->args[0]);
    if (parks && hook->id == HOOK_sem_wait)
        return shim_python_park(hook);
    int saved = errno;
    int error = acquire(&semaphores, hook);
    if (parks && error)
        shim_python_give_up_parking();
    errno = error ? error : saved;
    return error ? (Word)-1 : 0;
}

Word shim_on_sem_post(Hook *hook)
{
    if (!shim_sync_is_programs(hook->caller) || shim_python_parks_on(hook->args[0]))
        return shim_hook_forward(hook);
    shim_sync_pass(SYNC_POST, shim_pointer(hook->args[0]), hook->caller);
    Word result = shim_hook_forward(hook);
    shim_gil_offer();
    return result;
}

Word shim_on_sem_getvalue(Hook *hook)
{
    int result = (int)shim_hook_forward(hook);
    int *count = shim_pointer(hook->args[1]);
    if (result != 0 || !shim_sync_is_programs(hook->caller))
        return (Word)result;
    SyncStep step = {.kind = SYNC_COUNT,
                     .mode = SYNC_FOLLOWING,
                     .object = shim_pointer(hook->args[0]),
                     .caller = hook->caller,
                     .value = (uint64_t)*count};
    shim_sync_begin(&step);
    shim_sync_end(&step);
    *count = (int)step.value;
    return 0;
}
