/* Finds the process's MPI library at its first MPI call, and the backend that was compiled for it.
 *
 * The preloads link to no MPI, so they do nothing in launchers, shells and debuggers.
 */
#ifndef LIBSHIM_CORE_BIND_H
#define LIBSHIM_CORE_BIND_H

#include "libshim/core/binding.h"

/* Fills in shim_binding and shim.backend, the first time. Ends the process if
 * there is no backend for its MPI. */
void shim_bind(const Call *call);

/* For a call before any MPI has been bound. If the process has none, a local call may be meant for
 * a serial library of stubs. NULL if not. */
void *shim_bind_stub(const Call *call);

/* Puts a layer under the handlers: from now on, the real call `id` goes to `wrapper`, which must
 * call *inner. Layers stack. A function that the library lacks stays NULL. Call with
 * the lock held, or while the rank starts. */
void shim_bind_wrap(CallId id, void *wrapper, void **inner);

/* A variable or function of the MPI library, as the program sees it. NULL if there is none. */
void *shim_bind_symbol(const char *name);

/* The first definition in any loaded module but mpirr's own, or NULL. */
void *shim_bind_find(const char *name);

#endif
