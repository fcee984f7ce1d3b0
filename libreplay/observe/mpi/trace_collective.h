/* What a collective call orders. MPI promises only that data cannot arrive before it is sent, and
 * that a barrier is one: a root may leave a broadcast before anyone else has entered it. */
#ifndef LIBREPLAY_OBSERVE_MPI_TRACE_COLLECTIVE_H
#define LIBREPLAY_OBSERVE_MPI_TRACE_COLLECTIVE_H

#include "libreplay/observe/trace.h"

/* The ENTRY_COLLECTIVE for a call that is collective over `step->comm`, or makes such a request. */
Entry replay_trace_collective(Call *call, const Step *step);

#endif
