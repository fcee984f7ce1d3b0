/* The program's communicators, and the numbers that events know them by.
 *
 * A Comm outlives its handle while a request refers to it, and so keeps its number.
 */
#ifndef LIBSHIM_MPI_COMM_H
#define LIBSHIM_MPI_COMM_H

#include "libshim/mpi/abi.h"

typedef struct {
    MPI_Comm handle;
    uint32_t number; /* LOG_COMM_NONE for one that was not seen being made */
    uint64_t references;
    bool has_strangers;     /* some members are outside the job */
    bool has_handler;       /* the program has given it an error handler */
    MPI_Errhandler handler; /* that one: see errors.h */
} Comm;

SHARED Comm *shim_recent_comm;

Comm *shim_comm_lookup(MPI_Comm handle);

/* Never NULL, even for an invalid handle. */
static inline Comm *shim_comm(MPI_Comm handle)
{
    return LIKELY(shim_recent_comm->handle == handle) ? shim_recent_comm : shim_comm_lookup(handle);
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

void shim_comm_add_predefined(void);

/* Runs a call that takes hints for a communicator, less any hint that lets messages overtake:
 * message ids rest on their order. The handler of SHAPE_COMM_INFO. */
int shim_comm_forward(Call *call);

/* Whether a call that makes a communicator, and has succeeded, gave this rank one. */
bool shim_comm_was_made(Call *call);

/* Starts tracking that communicator under `number`, or under a free number if that is
 * LOG_COMM_NONE, and gives `log` the events that describe it. */
void shim_comm_adopt(Call *call, uint32_t number, void (*log)(Call *, Event));

/* Runs a call of SHAPE_COMM_FREE. */
int shim_comm_free(Call *call);

#endif
