/* Waits for other threads: condition variables, barriers and joins.
 *
 * A wait on a condition variable is two steps: the waking, which comes after the latest signal, and
 * the taking of the mutex. A replay does not use the variable. It unlocks, waits for its turn, and
 * locks, so spurious wakings and timeouts come as they did.
 */
#include <errno.h>
#include <threads.h>

#include "libshim/os/locks.h"

typedef struct {
    SyncStep step;
    pthread_mutex_t *mutex;
} Wait;

/* glibc has an older kind of variable, under the same names. A program that was linked for it gets
 * the new kind from every hook, this one included. */
Word shim_on_condition_setup(Hook *hook)
{
    return shim_hook_forward(hook);
}

/* Another process's signals are in no order that this one knows. Fortran's library waits only for
 * its own asynchronous output. */
static bool is_ordered(const Hook *hook)
{
    enum { PROCESS_SHARED = 1 };
    const pthread_cond_t *condition = shim_pointer(hook->args[0]);
    return shim_sync_is_programs(hook->caller) &&
           shim_sync_series_of(hook->caller) == SERIES_MAIN && !shim_gil_has(condition) &&
           !(__atomic_load_n(&condition->__data.__wrefs, __ATOMIC_RELAXED) & PROCESS_SHARED);
}

Word shim_on_condition_signal(Hook *hook)
{
    if (!is_ordered(hook))
        return shim_hook_forward(hook);
    shim_sync_pass(SYNC_SIGNAL, shim_pointer(hook->args[0]), hook->caller);
    Word result = shim_hook_forward(hook);
    shim_gil_offer();
    return result;
}

static int timeout_of(const Hook *hook)
{
    return hook->id == HOOK_cnd_timedwait ? thrd_timedout : ETIMEDOUT;
}

/* After any other error, the mutex has not been let go. */
static bool has_waited(const Hook *hook, int error)
{
    return error == 0 || error == timeout_of(hook) || error == ECANCELED || error == EOWNERDEAD;
}

static void log_waking(Wait *wait, int error, bool has_retaken)
{
    shim_sync_unblock();
    shim_sync_begin(&wait->step);
    wait->step.value = (uint64_t)error;
    if (error)
        wait->step.object = NULL;
    shim_sync_end(&wait->step);
    if (has_retaken)
        shim_locks_retake(wait->mutex, true, wait->step.caller, &error);
}

static void on_cancellation(void *wait)
{
    log_waking(wait, ECANCELED, true);
}

static int wait_freely(Hook *hook, Wait *wait)
{
    int error;
    wait->step.is_timed = shim_locks_have_deadline(hook);
    shim_sync_block(&wait->step);
    pthread_cleanup_push(on_cancellation, wait);
    error = shim_locks_forward(hook);
    pthread_cleanup_pop(false);
    log_waking(wait, error, has_waited(hook, error));
    return error;
}

/* A thread that is set free meanwhile wakes spuriously. */
static int wait_in_turn(Hook *hook, Wait *wait)
{
    uint64_t recorded = 0;
    shim_sync_peek(SYNC_CONDITION, &recorded);
    bool lets_go = has_waited(hook, (int)recorded);
    if (lets_go)
        HOOK_REAL(pthread_mutex_unlock)(wait->mutex);
    shim_sync_begin(&wait->step);
    int error = (int)wait->step.value;
    if (error == timeout_of(hook))
        shim_locks_await_deadline(hook);
    shim_sync_end(&wait->step);
    if (lets_go)
        shim_locks_retake(wait->mutex, false, hook->caller, &error);
    if (error != ECANCELED)
        return error;
    shim_locks_await_cancellation(&wait->step);
    return 0;
}

Word shim_on_condition_wait(Hook *hook)
{
    if (shim_gil_has(shim_pointer(hook->args[0])))
        return shim_gil_wait(hook);
    if (!is_ordered(hook))
        return (Word)shim_locks_forward(hook);
    Wait wait = {{.kind = SYNC_CONDITION,
                  .mode = SYNC_FOLLOWING,
                  .object = shim_pointer(hook->args[0]),
                  .caller = hook->caller,
                  .other = SYNC_NOBODY},
                 shim_pointer(hook->args[1])};
    return (Word)(shim_sync_is_replayed() ? wait_in_turn(hook, &wait) : wait_freely(hook, &wait));
}

static void unblock(void *unused)
{
    (void)unused;
    shim_sync_unblock();
}

static int block_in(const Hook *hook, SyncKind kind, const void *object)
{
    SyncStep step = {.kind = kind, .object = object, .is_timed = shim_locks_have_deadline(hook)};
    int result;
    shim_sync_block(&step);
    pthread_cleanup_push(unblock, NULL);
    result = shim_locks_forward(hook);
    pthread_cleanup_pop(true);
    return result;
}

Word shim_on_barrier(Hook *hook)
{
    if (!shim_sync_is_programs(hook->caller))
        return shim_hook_forward(hook);
    int result = block_in(hook, SYNC_BARRIER, shim_pointer(hook->args[0]));
    if (result != 0 && result != PTHREAD_BARRIER_SERIAL_THREAD)
        return (Word)result;
    return shim_sync_value(SYNC_BARRIER, result != 0, hook->caller)
               ? (Word)PTHREAD_BARRIER_SERIAL_THREAD
               : 0;
}

/* A thread's end comes before its join in any run, so this is no step. */
Word shim_on_join(Hook *hook)
{
    return shim_sync_is_programs(hook->caller)
               ? (Word)block_in(hook, SYNC_JOIN, shim_pointer(hook->args[0]))
               : shim_hook_forward(hook);
}

Word shim_on_try_join(Hook *hook)
{
    if (!shim_sync_is_programs(hook->caller))
        return (Word)shim_locks_forward(hook);
    SyncStep step = {.kind = SYNC_JOIN, .caller = hook->caller};
    bool is_dictated = shim_sync_begin(&step);
    if (is_dictated && step.value == 0)
        hook->id = HOOK_pthread_join;
    if (hook->id == HOOK_pthread_tryjoin_np && !is_dictated)
        step.value = (uint64_t)(int)shim_hook_forward(hook);
    else if (step.value == 0)
        step.value = (uint64_t)block_in(hook, SYNC_JOIN, shim_pointer(hook->args[0]));
    else if (step.value == ETIMEDOUT)
        shim_locks_await_deadline(hook);
    shim_sync_end(&step);
    return step.value;
}
