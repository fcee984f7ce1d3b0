/* Decides which data of collectives goes into a record, and when. Both sides come to the same
 * EVENT_RESULTs at the same places; one logs them, and the other checks or forces them. Results
 * that MPI's algorithm can change are for reduction.h; other data counts only under --verify.
 *
 * A result counts from the moment when the program may look at it: the collective's return, or the
 * first wait or test that finds its request complete. Its event carries the name of that call.
 */
#ifndef LIBSHIM_MPI_RESULT_H
#define LIBSHIM_MPI_RESULT_H

#include "libshim/mpi/reduction.h"

typedef struct Result Result;

/* Those whose requests this thread's call has found complete. */
SHARED _Thread_local Result *shim_results_due;

/* Around a call of SHAPE_COLLECTIVE or SHAPE_PERSISTENT, after its EVENT_CALL; the second only if
 * it has succeeded. */
Reduction shim_result_begin(Call *call);
void shim_result_end(Call *call, Reduction reduction);

/* For a persistent request: the first before MPI starts it, the second after its event. */
void shim_result_prepare(MPI_Request handle);
void shim_result_started(Call *call, MPI_Request handle);

void shim_result_make_due(MPI_Request handle, bool peeks);
void shim_result_deliver_due(Call *call);

/* For each request that a wait or test completes, */
static inline void shim_result_notice(MPI_Request handle, bool peeks)
{
    if (UNLIKELY(shim_mpi.results.by_request.count))
        shim_result_make_due(handle, peeks);
}

/* and after all of that call's events. */
static inline void shim_result_deliver(Call *call)
{
    if (UNLIKELY(shim_results_due))
        shim_result_deliver_due(call);
}

void shim_result_freed(MPI_Request handle);

/* For a call of SHAPE_ATOMIC whose operation is complete. */
void shim_result_fetched(Call *call);

#endif
