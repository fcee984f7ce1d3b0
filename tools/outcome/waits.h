/* The part of a summary that says who waits for whom. */
#ifndef TOOLS_OUTCOME_WAITS_H
#define TOOLS_OUTCOME_WAITS_H

#include "tools/outcome/outcome.h"

/* Fills in a rank's threads. `history` is NULL, or has been read as far as the status. */
void tool_waits_add(RunSummary *summary, int rank, const RankStatus *status,
                    const ThreadTable *threads, const History *history);

/* Once every rank is added: finds who is absent from each collective, and a cycle. `stuck` says
 * that no rank is known to be getting on. */
void tool_waits_link(RunSummary *summary, bool stuck);

/* Whether there is a cycle, and no operation that all its ranks have begun and that may be slow. */
bool tool_waits_are_deadlocked(const RunSummary *summary);

void tool_waits_free(RunSummary *summary);

#endif
