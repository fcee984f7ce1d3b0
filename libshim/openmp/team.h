/* Parallel regions. Each thread runs a region's body inside a function of mpirr's, which gives it a
 * Scope, and lets it run its recorded tasks at the end.
 *
 * The size of a team may depend on the machine's load, so a replay asks for the recorded one. The
 * size is known only once the team runs, when any member may crash. So the size that is expected
 * is logged first, and in the rare team that has another the members wait until that is logged.
 */
#ifndef LIBSHIM_OPENMP_TEAM_H
#define LIBSHIM_OPENMP_TEAM_H

#include <pthread.h>

/* A runtime's pthread_create. The thread counts as waiting until it gets its first region. */
int shim_openmp_create_worker(pthread_t *thread, const pthread_attr_t *attributes,
                              void *(*routine)(void *), void *argument);

#endif
