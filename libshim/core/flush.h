/* Tells a flush that has operations to complete from an idle one.
 *
 * A rank that polls its own window, as a coarray image does for an event, flushes only so that MPI
 * makes progress, and as often as timing has it. So an idle flush is no event, like MPI_Win_sync.
 * Which flushes are idle follows from the thread's own calls, and is the same on every side.
 */
#ifndef LIBSHIM_CORE_FLUSH_H
#define LIBSHIM_CORE_FLUSH_H

#include "libshim/core/state.h"
#include "libshim/core/thread.h"

/* Whose idle flushes a record leaves out. */
typedef enum { FLUSHES_KEPT, FLUSHES_SKIPPED_UNLESS_THREADED, FLUSHES_SKIPPED } FlushSkipping;

/* Whether shim_flush_is_idle must see this function's calls. */
bool shim_flush_watches(unsigned id);

/* Notes what a call does to its window's open operations. True if it is an idle flush, or
 * MPI_Win_sync. */
bool shim_flush_is_idle(Call *call);

typedef enum {
    IDLE_NEVER,
    IDLE_UNSEEN,
    /* It can still show the rank what others have done, so an extract needs it: MPI_Win_sync, or a
     * flush that may complete another thread's operations. */
    IDLE_REVEALING
} Idling;

/* What a call of this function is to the rank, if it is idle. */
Idling shim_flush_idling(unsigned id);

#endif
