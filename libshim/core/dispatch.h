/* The shim's core: how a program's MPI call gets to mpirr.
 *
 * mpirr cannot rebuild the program, so it is preloaded, and defines the MPI functions itself. It
 * has to do that for any MPI, and so this folder never includes mpi.h. A call goes this way:
 *
 *     MPI_Recv(...)      entry.c    packs the arguments into a Call
 *     shim_dispatch      here       finds the handler for the call's shape, in the side's Backend
 *     record_recv        a side     does its work around the real call, which bind.c has found
 *
 * Most calls need none of shim_dispatch's checks, and take a shortcut past them (shortcut.h).
 *
 * Only the program's own calls reach a handler. Those that MPI makes to itself, and all calls of a
 * process that is not being recorded or replayed, go straight to the MPI library. Under
 * MPI_THREAD_MULTIPLE a handler runs with the lock of thread.h held.
 */
#ifndef LIBSHIM_CORE_DISPATCH_H
#define LIBSHIM_CORE_DISPATCH_H

#include "libshim/core/binding.h"
#include "libshim/core/delivery.h"
#include "libshim/core/state.h"
#include "libshim/core/thread.h"

int shim_dispatch(Call *call);

/* os/machine.c defines this. It logs or replaces what a successful MPI_Get_processor_name gave. */
void shim_machine_exchange_processor_name(const Call *call);

/* Starts or stops sending calls to their handlers. Until then, only SHAPE_INIT gets there. */
void shim_dispatch_enable(bool enabled);
bool shim_dispatch_is_enabled(void);

/* Backend.forked for a side whose status is on a board, which the child must leave alone. */
void shim_dispatch_leave_board(void);

/* Has the next call, of any thread, run `task` first, with the lock held. NULL takes that back. */
void shim_dispatch_defer(void (*task)(void));

static inline Activity *shim_activity(void)
{
    return UNLIKELY(shim_thread.activity) ? shim_thread.activity : &shim.status->activity;
}

HOT void shim_activity_begin(Activity *activity, unsigned id)
{
    activity->call = (uint16_t)id;
    activity->state = ACTIVITY_INSIDE;
}

HOT void shim_activity_end(Activity *activity, const Call *call)
{
    if (call->missed) {
        activity->state = ACTIVITY_POLLING;
    } else {
        activity->state = ACTIVITY_RETURNED;
        activity->need_count = 0;
    }
}

/* Around the handler of a call that takes a shortcut. */
bool shim_shortcut_begin_locked(Call *call);
int shim_shortcut_end_slowly(const Call *call, int result);

/* False if this thread must go the long way. */
HOT bool shim_shortcut_begin(Call *call, unsigned id)
{
    if (UNLIKELY(shim_thread.call || shim_thread.has_signals || shim.has_batches))
        return false;
    if (UNLIKELY(shim.threaded))
        return shim_shortcut_begin_locked(call);
    shim_thread.call = call;
    RankStatus *status = shim.status;
    shim_activity_begin(&status->activity, id);
    shim_thread.anchor = ++status->calls;
    return true;
}

HOT int shim_shortcut_end(const Call *call, int result)
{
    if (UNLIKELY(shim.threaded || result || shim_thread.raised.pending))
        return shim_shortcut_end_slowly(call, result);
    shim_thread.call = NULL;
    shim_activity_end(&shim.status->activity, call);
    if (UNLIKELY(shim_thread.has_signals))
        shim_delivery_after_call();
    return result;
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
