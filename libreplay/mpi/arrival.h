/* Keeps threads that make communicators from holding each other up on Open MPI.
 *
 * It works on one new communicator at a time, and stays with that until all members have come. In
 * a replay, one of those may first have to wait for its turn, behind the very call that is being
 * held up. So a blocking call enters MPI only once all members have come to it.
 */
#ifndef LIBREPLAY_MPI_ARRIVAL_H
#define LIBREPLAY_MPI_ARRIVAL_H

#include "libreplay/mpi/handlers.h"

/* Right after MPI_Init. Collective. */
void replay_arrival_open(void);

/* Before the real call, which may be of any kind. */
void replay_arrival_await(Call *call, const Event *event);

#endif
