/* Drives MPI's progress without touching anything of the program's. */
#ifndef LIBSHIM_MPI_PROGRESS_H
#define LIBSHIM_MPI_PROGRESS_H

#include "libshim/mpi/abi.h"

/* A generalized request that does nothing, and that only MPI_Grequest_complete completes. */
MPI_Request shim_progress_make_idler(void);

void shim_progress(void);

/* Before the last Finalize. */
void shim_progress_close(void);

#endif
