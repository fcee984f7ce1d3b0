/* Tells a flush that has operations to complete from an idle one.
 *
 * A rank that polls its own window, as a coarray image does for an event, flushes only so that MPI
 * makes progress, and as often as timing has it. So an idle flush is no event, like MPI_Win_sync.
 * Which flushes are idle follows from the rank's own calls, and is the same on every side.
 */
#ifndef LIBSHIM_CORE_FLUSH_H
#define LIBSHIM_CORE_FLUSH_H

#include "libshim/core/thread.h"

/* Whether shim_flush_is_idle must see this function's calls. */
bool shim_flush_watches(unsigned id);

/* Notes what a call does to its window's open operations. True if it is an idle flush, or
 * MPI_Win_sync. */
bool shim_flush_is_idle(Call *call);

#endif
