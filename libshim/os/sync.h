/* The order of a rank's threads: what every hook of a lock, a schedule or an atomic builds on.
 *
 * Each thread counts its steps (libformat/sync.h). A recording remembers the latest step on each
 * object, and logs "my step 7 came after step 3 of main.1" when the object changes hands. A replay
 * holds the thread at its step 7 until main.1 has finished its step 3. So objects need no names.
 * A step may also have a value, such as a try's outcome; 0 costs nothing. One hook serves both
 * sides:
 *
 *     if (!shim_sync_is_programs(caller))
 *         return real_lock(lock);
 *     SyncStep step = {.kind = SYNC_MUTEX, .object = lock, .caller = caller};
 *     shim_sync_begin(&step);          a replay waits here for its turn
 *     if (!real_try(lock)) {
 *         shim_sync_block(&step);
 *         real_lock(lock);
 *         shim_sync_unblock();
 *     }
 *     shim_sync_end(&step);            a recording logs here
 *
 * Rules:
 *
 * - A thread must take the same steps in every run, so how many it takes may depend only on what
 *   is recorded. Releasing a lock is no step. Steps do not nest.
 * - A step that never ended in the record never begins in a replay: the thread stays in
 *   shim_sync_begin. That is how a deadlock comes again. So do first whatever others may have seen
 *   before the step's end, such as arriving at a barrier.
 * - A replay whose threads depart from the record says where, and lets them run freely.
 *
 * All of it keeps errno, and none of it calls malloc.
 */
#ifndef LIBSHIM_OS_SYNC_H
#define LIBSHIM_OS_SYNC_H

#include "libformat/sync.h"
#include "libformat/thread_table.h"
#include "libshim/core/thread.h"

typedef enum {
    SYNC_EXCLUSIVE, /* at the step's end the thread alone holds the object: a mutex */
    SYNC_SHARED,    /* others may be at the object too: a read lock, a semaphore */
    SYNC_ATOMIC,    /* mpirr keeps others out from begin to end; nothing may block in between */
    SYNC_FOLLOWING, /* comes after the object's latest step, and leaves that the latest */
} SyncMode;

#define SYNC_NOBODY UINT64_MAX

typedef struct {
    SyncKind kind;
    SyncMode mode;
    const void *object; /* any address. NULL, also if set just before the end, orders nothing */
    const void *caller;
    uint64_t value;

    /* The thread that this one waits for or came after, or SYNC_NOBODY. shim_sync_begin sets it,
     * and shim_sync_end brings it up to date. */
    uint64_t other;
    uint64_t other_step;

    /* For hang reports. */
    bool is_timed; /* its wait has a deadline */
    WaitKind wait; /* unless WAIT_NONE, in place of its kind's */

    SyncSeries series; /* the functions below that take no step mean the main one */
} SyncStep;

/* Whether this thread takes steps now: the program has started a thread, and this one is outside
 * MPI, mpirr and signal handlers. Never under --no-threads. */
static inline bool shim_sync_is_on(void)
{
    return shim_thread.sync && !shim_thread.call && !shim_thread.in_step && !shim_thread.in_clock &&
           !shim_thread.in_handler;
}

/* The same, and the code at `caller` is the program's. The locks that MPI, libomp, an allocator or
 * mpirr take for themselves are not. */
bool shim_sync_is_programs_code(const void *caller);
SHARED _Thread_local const void *shim_sync_known_caller;

static inline bool shim_sync_is_programs(const void *caller)
{
    return shim_sync_is_on() &&
           (caller == shim_sync_known_caller || shim_sync_is_programs_code(caller));
}

/* For a lock that code takes of which shim_sync_is_programs has just said so. */
static inline SyncSeries shim_sync_series_of(const void *caller)
{
    return caller == shim_sync_known_caller ? SERIES_MAIN : SERIES_OUTPUT;
}

/* True if a replay dictates the step, whose `value` is then the recorded one. False in a recording
 * and in a thread that runs freely; `value` is then left alone. */
bool shim_sync_begin(SyncStep *step);
void shim_sync_end(SyncStep *step);

/* Around a real call that is about to block. The step need not have begun: a join is none. */
void shim_sync_block(const SyncStep *step);
void shim_sync_unblock(void);

/* A whole step on an object, to be followed by what others can see, as by a semaphore's post. */
void shim_sync_pass(SyncKind kind, const void *object, const void *caller);

/* A whole step with no object. Logs `value` and returns it, or returns the recorded one. */
uint64_t shim_sync_value(SyncKind kind, uint64_t value, const void *caller);

/* Those who look on or steer. Any member may be NULL. Each runs on the thread concerned, which
 * takes no steps meanwhile unless the observer calls shim_sync_begin itself. */
typedef struct SyncObserver {
    void (*before)(SyncStep *step); /* first in shim_sync_begin; may sleep or take whole steps */
    void (*after)(SyncStep *step);  /* last in shim_sync_end */
    void (*thread_begin)(void);     /* before its first step; for main, as it starts a thread */
    struct SyncObserver *next;
} SyncObserver;

/* Unless some observer has `before`, none is told of a mutex that is free and stays with one
 * thread. */
void shim_sync_observe(SyncObserver *observer);

/* For os/threads.c: this thread is new, or is about to start another. */
void shim_sync_thread_begin(void);

/* Each side defines the rest. Hooks may use these six. */

/* How many steps this thread has ended. */
uint64_t shim_sync_steps(void);

/* Whether a replay dictates this thread's steps. */
bool shim_sync_is_replayed(void);

/* In a replay, whether this thread's next step is of this kind and has a value other than 0 or
 * comes after another thread's. It is not taken. `value` may be NULL. */
bool shim_sync_peek(SyncKind kind, uint64_t *value);

/* For a hook that waits for another thread in a loop of its own, on each round. If the replay is
 * stuck, that is a departure. */
void shim_sync_idle(const SyncStep *step);

/* In a replay, says that the threads have left the record here, and lets all run freely. `why`
 * finishes "thread main.1 ...". */
void shim_sync_depart(const void *caller, const char *why);

/* The same where they cannot run freely, as with half of a loop's chunks given out: the rank has
 * diverged. */
_Noreturn void shim_sync_diverge(const void *caller, const char *why);

/* The side's state for this thread, or NULL if it is to take no steps. */
SyncThread *shim_side_sync_thread_begin(void);
void shim_side_sync_thread_end(void);
bool shim_side_sync_begin(SyncStep *step);
void shim_side_sync_end(SyncStep *step);

/* Who has taken this object last, if the side knows. Safe in a signal handler. */
bool shim_side_sync_find_holder(const void *object, uint64_t *thread);

/* A short cut for an exclusive step that has no value. If the first says so, the thread may take
 * the object at once. The second then ends the step, or returns false and leaves that to
 * shim_sync_end. */
bool shim_side_sync_may_skip_begin(void);
bool shim_side_sync_end_quickly(const void *object);

#endif
