/* Takes each call from its entry point to the handler of its shape.
 *
 * Only the program's own calls reach a handler. Those that MPI makes to itself, and all calls of a
 * process that is not being recorded or replayed, go straight to the MPI library. Under
 * MPI_THREAD_MULTIPLE a handler runs with the lock of thread.h held.
 */
#ifndef LIBSHIM_CORE_DISPATCH_H
#define LIBSHIM_CORE_DISPATCH_H

#include "libformat/status.h"
#include "libshim/core/call.h"
#include "libshim/core/thread.h"

/* One side (record or replay), compiled for one family of MPI. */
typedef struct {
    Handler handlers[SHAPE_COUNT];
    Handler around; /* if there is one, it gets each counted call and runs the handler itself */

    /* Runs the program's error handler for the error in shim_thread.raised. */
    void (*raise)(void);

    /* The rank is ending as shim_status->ending says. A signal handler may be the caller.
     * `certain` is false if a handler of the program's own may yet save the rank. */
    void (*ending)(bool certain);

    /* If there is one, it comes before each counted call while shim_threads_take_turns. */
    void (*take_turn)(void);

    /* This process is a forked child of the rank. */
    void (*forked)(void);
} Backend;

SHARED const Backend shim_backend_mpich, shim_backend_openmpi;
SHARED const Backend *shim_backend;

/* The rank's status: in the record's tail, or on the board. Never NULL. */
SHARED RankStatus *shim_status;

/* Whether the thread level is MPI_THREAD_SERIALIZED. */
SHARED bool shim_serialized;

/* Whether several threads may be calling MPI, one at a time by their own arrangement. */
static inline bool shim_threads_take_turns(void)
{
    return shim_serialized && shim_thread_has_company && !shim_threaded;
}

/* Until a side sets this, calls of SHAPE_QUERY go straight to the MPI library. */
SHARED bool shim_queries_wanted;

int shim_dispatch(Call *call);

/* Starts or stops sending calls to their handlers. Until then, only SHAPE_INIT gets there. */
void shim_dispatch_enable(bool enabled);
bool shim_dispatch_is_enabled(void);

/* Backend.forked for a side whose status is on a board, which the child must leave alone. */
void shim_dispatch_leave_board(void);

/* Has the next call, of any thread, run `chore` first, with the lock held. NULL takes that back. */
void shim_dispatch_defer(void (*chore)(void));

static inline Activity *shim_activity(void)
{
    return &shim_status->threads[shim_thread.activity];
}

/* Says what this thread is about to wait for. */
static inline void shim_need(Need need)
{
    Activity *activity = shim_activity();
    activity->needs[0] = need;
    activity->need_count = 1;
}

/* Runs the real call, which may block, without holding up other threads. */
static inline int shim_forward_unlocked(const Call *call)
{
    shim_unlock();
    int result = shim_forward(call);
    shim_lock();
    return result;
}

#endif
