/* Calls that have no outcome to force: both sides describe one by its roles, and run it as it is.
 */
#ifndef LIBSHIM_MPI_PLAIN_H
#define LIBSHIM_MPI_PLAIN_H

#include "libshim/mpi/abi.h"

/* The call's EVENT_CALL. */
Event shim_plain_event(Call *call);
Need shim_plain_need(const Event *event);

/* Runs the call that `event` describes. It may block. */
int shim_plain_run(Call *call, const Event *event);

/* The request that a successful call has made. */
static inline MPI_Request shim_plain_request(Call *call)
{
    return *(MPI_Request *)shim_pointer(*shim_call_arg(call, 'q'));
}

#endif
