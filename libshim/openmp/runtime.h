/* Finds the process's OpenMP runtimes, and brings their functions to the handlers.
 *
 * The preloads define no OpenMP name. A program that probes for one would find it, and one
 * definition could not stand for two runtimes, or for the two versions of omp_set_lock. So each
 * symbol of a loaded runtime is made to give a thunk of its own, and references that are bound
 * already are bound again, as in libshim/core/redirect.h. The runtime's calls to itself stay as
 * they are.
 */
#ifndef LIBSHIM_OPENMP_RUNTIME_H
#define LIBSHIM_OPENMP_RUNTIME_H

/* For when the loader has relocated some modules, and before their code runs. Does nothing on a
 * processor other than x86-64. */
void shim_openmp_update(void);

#endif
