/* Takes back the entry points of functions that the process's MPI does not have.
 *
 * A program may test for a function through a weak symbol or dlsym, as mpi4py does, and must get
 * the answer that it would get without the preload.
 */
#ifndef LIBSHIM_CORE_CONCEAL_H
#define LIBSHIM_CORE_CONCEAL_H

/* Needs shim_binding to be filled in. */
void shim_conceal_missing(void);

/* In a process with no MPI: makes a module's weak references to MPI's functions null again. */
struct dl_phdr_info;
void shim_conceal_from(const struct dl_phdr_info *module);

#endif
