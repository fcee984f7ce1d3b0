/* Drives MPI's progress without completing anything of the program's. */
#ifndef LIBSHIM_MPI_PROGRESS_H
#define LIBSHIM_MPI_PROGRESS_H

#include "libshim/mpi/state.h"

/* A generalized request that does nothing, and that only MPI_Grequest_complete completes. */
MPI_Request shim_progress_make_dummy(void);

void shim_progress(void);

/* MPICH works on a nonblocking file operation only while its request is tested. So shim_progress
 * tests those that have been added, until they are removed, which must precede their freeing. */
void shim_progress_add(MPI_Request handle);
void shim_progress_remove_slowly(MPI_Request handle);

/* Harmless for any other request. */
static inline void shim_progress_remove(MPI_Request handle)
{
    if (UNLIKELY(shim_mpi.progress.count))
        shim_progress_remove_slowly(handle);
}

/* Before the last Finalize. */
void shim_progress_close(void);

#endif
