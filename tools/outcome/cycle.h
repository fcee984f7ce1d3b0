/* Finds threads that each wait for the next, and the last for the first.
 *
 * A thread waits for certain for the holder of its lock, for a thread that it joins, and for the
 * rank that its message must come from or that is missing from its collective. Other waits could be
 * ended by any of several: a wildcard, a condition variable, a barrier. A cycle of the first kind
 * is sought first; one with the second kind only if every rank waits.
 *
 * A wait for a rank counts as one for each of its threads that may call MPI. Those that a lock
 * keeps from doing so are tried first, since they explain the most.
 */
#ifndef TOOLS_OUTCOME_CYCLE_H
#define TOOLS_OUTCOME_CYCLE_H

#include "tools/outcome/outcome.h"

/* Sets the summary's `cycle`, and its `thread_cycle` if some wait in it is not in MPI. */
void tool_cycle_find(RunSummary *summary, bool all_wait);

#endif
