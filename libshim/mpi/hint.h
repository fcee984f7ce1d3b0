/* What a request that is not tracked waits for, as far as that is still known. */
#ifndef LIBSHIM_MPI_HINT_H
#define LIBSHIM_MPI_HINT_H

#include "libshim/mpi/state.h"

static inline NeedHint *shim_request_hint(MPI_Request handle)
{
    return &shim_mpi.hints[shim_handle_hash(WORD(handle)) % COUNT_OF(shim_mpi.hints)];
}

#endif
