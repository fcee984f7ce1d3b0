/* Holds a rank's accumulates and fetches back until the call that completes them.
 *
 * An operation has to run under a ticket, and be complete before that is passed on. Doing so for
 * each would cost a round trip apiece, and make a call wait for its target that MPI lets return at
 * once. But MPI may put an operation off until it is completed, and so may mpirr:
 *
 *     MPI_Accumulate(to rank 1)      checked, and added to the batch for rank 1
 *     MPI_Fetch_and_op(to rank 1)    the same
 *     MPI_Win_flush(1)               one ticket; both run, in their order, and are flushed
 *
 * A batch is for one window and one target, and all threads add to it. It is taken in the same hold
 * of the lock in which its ticket is logged or checked, so a replay has the same operations in it.
 */
#ifndef LIBSHIM_MPI_BATCH_H
#define LIBSHIM_MPI_BATCH_H

#include "libshim/mpi/epoch.h"

/* Whether an operation that needs a ticket can wait in the batch. */
bool shim_batch_accepts(const Call *call, const Access *access);

/* The event of one that does. Unlike that of a call which runs as it is, it has a communicator. */
static inline Event shim_batch_event(const Call *call, const Access *access)
{
    return (Event){.kind = EVENT_CALL,
                   .call = call->id,
                   .comm = access->window->comm->number,
                   .peer = access->first};
}

/* Returns MPI's verdict on the arguments. The operation is added only if that is MPI_SUCCESS. */
int shim_batch_add(Call *call, const Access *access);

/* The lowest rank from `from` on whose batch must run before this call, or -1. The call is of
 * SHAPE_WIN_FLUSH or SHAPE_WIN_STATE. */
int shim_batch_next_due(Call *call, const Window *window, int from);

/* How the batch for this rank is to run. */
Access shim_batch_access(Window *window, int target);

/* For the holder of the target's ticket. Runs the batch, if there is one, and completes it. Returns
 * the first error. */
int shim_batch_run(Access *access);

#endif
