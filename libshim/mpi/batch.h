/* Holds a rank's accumulates back, so that a run of them takes one ticket.
 *
 * An operation has to run under a ticket, and be complete before that is passed on. Doing so for
 * each would cost a round trip apiece, and make a call wait for its target that MPI lets return at
 * once. But MPI may put an operation off until it is completed, and so may mpirr:
 *
 *     MPI_Accumulate(to rank 1)      checked, copied, and added to the batch for rank 1
 *     MPI_Accumulate(to rank 1)      the same
 *     MPI_Win_flush(1)               one ticket; both run, in their order, and are flushed
 *
 * Programs that count on more than MPI promises must not notice. So a batch refers to none of the
 * program's memory, and runs before any call that could show that it has not. A batch is for one
 * window and one target. A threaded rank has none.
 *
 * A rank may also wait outside MPI for what its accumulate sets off. So a recording runs the
 * batches of a rank that has long been waiting there (core/help.h), and a replay does so where that
 * did.
 */
#ifndef LIBSHIM_MPI_BATCH_H
#define LIBSHIM_MPI_BATCH_H

#include "libshim/mpi/epoch.h"

/* The call of a batch that runs between two calls. No event of its own has this one. */
#define BATCH_OUTSIDE CALL_MPI_Win_sync

/* For a rank that waits outside MPI, each time that it helps. Whether the batch has waited long,
 * and its target has exposed the window and just answered a ping: the program's wait must not
 * come to depend on the target. */
bool shim_batch_is_overdue(const Access *access);

/* Whether an operation that needs a ticket can wait in the batch. */
bool shim_batch_accepts(Call *call, const Access *access);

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

/* Finds the next batch that must run before this call. `access` is zero at first, and then as this
 * function has left it. */
bool shim_batch_next_due(Call *call, Access *access);

/* For the holder of the target's ticket. Runs the batch, if there is one, and completes it. */
void shim_batch_run(Access *access);

/* For a call that completes the window's operations, and has given `result`: that, or else the
 * error of one that MPI refused only in its batch. */
int shim_batch_result(Window *window, int result);

#endif
