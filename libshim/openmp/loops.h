/* Who gets which work in a team: chunks of loops, sections and single regions.
 *
 * A recording logs each chunk that the runtime gives a thread. A replay starts the loop with no
 * iterations, so that the runtime keeps count of its loops and barriers, and gives each thread its
 * recorded chunks. No thread waits for another to draw. The runtime then knows nothing of ordered
 * regions either, so they follow each other by steps.
 */
#ifndef LIBSHIM_OPENMP_LOOPS_H
#define LIBSHIM_OPENMP_LOOPS_H

#include "libshim/openmp/state.h"

/* Describes the loop or the sections that `call` starts, if it does. If they are served, it takes
 * their work out of the call. */
void shim_openmp_take_loop(OpenmpCall *call, Loop *loop, bool is_served);

/* This thread, which is in a team, begins that loop. */
void shim_openmp_open_loop(const Loop *loop, const void *caller);

#endif
