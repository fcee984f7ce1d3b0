/* MPICH 5 returns MPI_SUCCESS from a call that has failed, if the error handler was not a
 * predefined one. The stand-in of mpi/errors.h never is, and both sides need to know which calls
 * failed.
 */
#ifndef LIBSHIM_SWALLOW_H
#define LIBSHIM_SWALLOW_H

#include "libshim/call.h"

/* Whether this MPI does so. The program is then still given MPI_SUCCESS. */
SHARED bool shim_swallows_errors;

/* For the stand-in to set. */
SHARED _Thread_local int shim_swallowed_code;

/* Makes the interposed functions in shim_real return that code. */
void shim_swallow_undo(void);

#endif
