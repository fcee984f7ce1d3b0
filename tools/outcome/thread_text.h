/* What a rank's threads are doing, in words. */
#ifndef TOOLS_OUTCOME_THREAD_TEXT_H
#define TOOLS_OUTCOME_THREAD_TEXT_H

#include <stdio.h>

#include "tools/outcome/outcome.h"

/* Such as "mutex" or "omp_barrier". */
const char *tool_thread_wait_name(WaitKind kind);

/* A line for each thread that has something to show, and one for all that read alike. The last has
 * no newline. Unless `detailed`, what an MPI call waits for is left out. */
void tool_threads_print(FILE *out, const RankSummary *rank, bool detailed);

/* Whether some thread waits outside MPI, for another. */
bool tool_threads_are_blocked(const RankSummary *rank);

#endif
