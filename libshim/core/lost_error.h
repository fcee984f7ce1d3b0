/* MPICH 5 returns MPI_SUCCESS from a call that has failed, if the error handler was not a
 * predefined one. The proxy handler of mpi/errors.h never is, and both sides need to know which
 * calls failed.
 */
#ifndef LIBSHIM_CORE_LOST_ERROR_H
#define LIBSHIM_CORE_LOST_ERROR_H

#include "libshim/core/call.h"

/* For the proxy handler to set. */
SHARED _Thread_local int shim_lost_error_code;

/* Makes the real calls return that code, and sets shim.mpi_loses_errors. */
void shim_lost_error_recover(void);

#endif
