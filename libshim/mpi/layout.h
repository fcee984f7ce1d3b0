/* MPI_Comm_split_type groups ranks by the hardware that they share, so on another machine it gives
 * other communicators. The record has each rank's group as an answer (os/answer.h), and a replay
 * whose groups differ makes the recorded ones with MPI_Comm_split.
 */
#ifndef LIBSHIM_MPI_LAYOUT_H
#define LIBSHIM_MPI_LAYOUT_H

#include "libshim/mpi/state.h"

/* Both are for any call that has made a communicator, and leave the others alone. The second is
 * collective. */
void shim_layout_keep(Call *call);
void shim_layout_follow(Call *call);

#endif
