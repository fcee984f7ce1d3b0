/* Gives floating-point reductions their recorded results, and checks those that were not kept. */
#ifndef LIBREPLAY_MPI_REDUCTION_H
#define LIBREPLAY_MPI_REDUCTION_H

#include "libformat/meta.h"
#include "libshim/mpi/state.h"

/* Fills in what concerns them. */
void replay_reductions_open(ResultSide *side, const Meta *meta);

#endif
