/* Finds the process's MPI library at its first MPI call, and the backend that was compiled for it.
 *
 * The preloads link to no MPI, so they do nothing in launchers, shells and debuggers.
 */
#ifndef LIBSHIM_CORE_BIND_H
#define LIBSHIM_CORE_BIND_H

#include "libshim/core/call.h"

/* MPI_X of another PMPI tool that was loaded after this preload, or NULL. */
SHARED void *shim_tools[CALL_COUNT];

/* "mpich" or "openmpi". */
SHARED const char *shim_abi;

/* Fills in shim_real, shim_traits, shim_tools and shim_backend, the first time. Ends the process if
 * there is no backend for its MPI. */
void shim_bind(const Call *call);

/* A variable or function of the MPI library, as the program sees it. NULL if there is none. */
void *shim_bind_symbol(const char *name);

#endif
