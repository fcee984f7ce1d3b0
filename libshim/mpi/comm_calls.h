/* The calls that make and free communicators, and the events that describe a new one. */
#ifndef LIBSHIM_MPI_COMM_CALLS_H
#define LIBSHIM_MPI_COMM_CALLS_H

#include "libshim/mpi/comm.h"

void shim_comm_add_predefined(void);

/* Runs a call that takes hints for a communicator, less any hint that lets messages overtake:
 * message ids rest on their order. The handler of SHAPE_COMM_INFO. */
int shim_comm_forward(Call *call);

/* Whether a call that makes a communicator, and has succeeded, gave this rank one. */
bool shim_comm_was_made(Call *call);

/* Starts tracking that communicator under `number`, or under a free number if that is
 * COMM_ID_NONE, and gives `log` the events that describe it. */
void shim_comm_adopt(Call *call, uint32_t number, void (*log)(Call *, Event));

/* Runs a call of SHAPE_COMM_FREE. */
int shim_comm_free(Call *call);

/* The communicator whose requests a call of SHAPE_COMM_FREE is going to wait for, or NULL. */
const Comm *shim_comm_awaited(Call *call);

#endif
