/* The program's communicators, and the numbers that events know them by.
 *
 * A Comm outlives its handle while a request refers to it, and so keeps its number.
 */
#ifndef LIBSHIM_MPI_COMM_H
#define LIBSHIM_MPI_COMM_H

#include "libshim/mpi/state.h"

Comm *shim_comm_lookup(MPI_Comm handle);

/* Never NULL, even for an invalid handle. */
static inline Comm *shim_comm(MPI_Comm handle)
{
    return LIKELY(shim_mpi.comms.recent->handle == handle) ? shim_mpi.comms.recent
                                                           : shim_comm_lookup(handle);
}

/* NULL if no communicator has this number. */
Comm *shim_comm_numbered(uint32_t number);

/* For a local call that wants a communicator: a program of sessions has no predefined one. */
MPI_Comm shim_comm_any(void);

void shim_comm_destroy(Comm *comm);

static inline void shim_comm_release(Comm *comm)
{
    if (UNLIKELY(--comm->references == 0))
        shim_comm_destroy(comm);
}

/* Starts tracking a handle under `number`, or under a free number if that is COMM_ID_NONE. */
Comm *shim_comm_add(MPI_Comm handle, uint32_t number);
void shim_comm_forget(MPI_Comm handle);

/* Lets go of the program's error handler, if it has given the communicator one. */
void shim_comm_drop_handler(Comm *comm);

#endif
