/* For the capture of an extract: notices when each operation's data has arrived, and lists it for
 * delivery. Data is listed once, at the first call after which the program may look at it. */
#ifndef LIBREPLAY_OBSERVE_MPI_ARRIVALS_H
#define LIBREPLAY_OBSERVE_MPI_ARRIVALS_H

#include "libreplay/extract/mpi/frame.h"

/* Before a call runs, and after it. `before` is a copy of its requests. */
void replay_arrivals_prepare(CallFrame *frame);
void replay_arrivals_collect(CallFrame *frame, const MPI_Request *before, int result);

/* Starts watching frame->operation. */
void replay_arrivals_watch(const CallFrame *frame);

#endif
