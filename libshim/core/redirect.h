/* Brings to the preload the calls that the loader would send past it.
 *
 * A preload comes first only in the global search. dlsym on a library's handle does not make that
 * search, and a plugin loaded with RTLD_DEEPBIND looks in its own dependencies first. Standing in
 * for dlopen and dlsym would change them, since both depend on who calls. So the MPI library's own
 * symbols are made to give the preload's entry points, and references that are bound already are
 * bound again.
 */
#ifndef LIBSHIM_CORE_REDIRECT_H
#define LIBSHIM_CORE_REDIRECT_H

#include "libshim/core/dynamic.h"

/* For when the loader has relocated some modules, and starts the one that holds `starting`. */
void shim_redirect_update(const void *starting);

/* Given what dlsym finds for a function in the MPI library, the library's own function. */
void *shim_redirect_original(const char *name, void *found);

/* Binds each of a module's references to what `rebind` returns for it. `has_own` includes those to
 * names that the module defines. */
typedef Word Rebind(const char *name, Word bound);
void shim_redirect_rebind(const struct dl_phdr_info *module, Rebind *rebind, bool has_own);

#endif
