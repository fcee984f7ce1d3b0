/* Which thread does a one-time initialisation.
 *
 * Each call of pthread_once is a step. That of the thread which runs the routine ends as the
 * routine begins, and the others follow it, so in a replay they find it under way or done.
 */
#include "libshim/core/modules.h"
#include "libshim/os/locks.h"

typedef struct {
    SyncStep step;
    void (*routine)(void);
    bool has_run;
} Once;

static _Thread_local Once *current;

static void run_routine(void)
{
    Once *once = current;
    once->has_run = true;
    shim_sync_unblock();
    once->step.mode = SYNC_SHARED;
    shim_sync_end(&once->step);
    once->routine();
}

Word shim_on_once(Hook *hook)
{
    enum { GLIBC_ONCE_DONE = 2 };
    if (!shim_sync_is_programs(hook->caller) || shim_module_locks(hook->caller) != LOCKS_OF_PROGRAM)
        return shim_hook_forward(hook);
    const int *flag = shim_pointer(hook->args[0]);
    Once once = {
        {.kind = SYNC_ONCE, .mode = SYNC_FOLLOWING, .object = flag, .caller = hook->caller},
        (void (*)(void))shim_pointer(hook->args[1]),
        false};
    shim_sync_begin(&once.step);
    Word result = 0;
    if (__atomic_load_n(flag, __ATOMIC_ACQUIRE) & GLIBC_ONCE_DONE) {
        result = shim_hook_forward(hook);
    } else {
        hook->args[1] = (Word)run_routine;
        shim_sync_block(&once.step);
        current = &once;
        result = shim_hook_forward(hook);
        current = NULL;
        if (!once.has_run)
            shim_sync_unblock();
    }
    if (!once.has_run)
        shim_sync_end(&once.step);
    return result;
}
