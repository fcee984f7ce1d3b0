/* The locks of pthreads and of C11, as steps (sync.h). conditions.c and once.c have the rest. */
#ifndef LIBSHIM_OS_LOCKS_H
#define LIBSHIM_OS_LOCKS_H

#include "libshim/os/gil.h"
#include "libshim/os/hooks.h"
#include "libshim/os/sync.h"

/* Whether a hook with the role l can go straight to libc. MPI makes such calls for each message. */
static inline bool shim_locks_are_bypassed(HookId id, Word object)
{
    if (id == HOOK_pthread_mutex_unlock)
        return object != (Word)shim_gil_mutex;
    return shim_thread.call || (!shim_thread.sync && !shim_thread.has_baton);
}

/* Whether a pthread_mutex_lock needs none of its handler's checks, as in a loop that takes no other
 * steps. The GIL's caller is never the known one. */
static inline bool shim_locks_may_hurry(const void *caller)
{
    return caller == shim_sync_known_caller && shim_sync_is_on() && !shim_thread.has_baton &&
           !shim.sees_every_step;
}

Word shim_locks_take_quickly(pthread_mutex_t *mutex, const void *caller);

bool shim_locks_have_deadline(const Hook *hook);

/* The real call, with any deadline moved to the real clock. */
int shim_locks_forward(const Hook *hook);

/* For a replay of a call that has timed out. Other threads may count on the time that it took. */
void shim_locks_await_deadline(Hook *hook);

/* For a replay of a call in which the thread was cancelled. Returns only if it now runs freely. */
void shim_locks_await_cancellation(const SyncStep *step);

/* A step that takes a mutex of either kind, as after a wait on a condition variable. */
void shim_locks_retake(pthread_mutex_t *mutex, bool is_held, const void *caller, int *error);

#endif
