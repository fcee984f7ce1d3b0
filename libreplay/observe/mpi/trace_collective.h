/* What a collective call orders. MPI promises only that data cannot arrive before it is sent, and
 * that a barrier is one: a root may leave a broadcast before anyone else has entered it. */
#ifndef LIBREPLAY_OBSERVE_MPI_TRACE_COLLECTIVE_H
#define LIBREPLAY_OBSERVE_MPI_TRACE_COLLECTIVE_H

#include "libreplay/observe/trace.h"
#include "libshim/mpi/abi.h"

/* The ENTRY_COLLECTIVE for a call that is collective over `step->comm`, or makes such a request. */
Entry replay_trace_collective(Call *call, const Step *step);

/* Those that `rank` receives from, or sends to, in the order of their blocks. The caller frees it.
 */
int *replay_trace_neighbours(MPI_Comm comm, int rank, bool outgoing, int *count);

#endif
