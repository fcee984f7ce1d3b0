/* The part of a story that says who waits for whom. */
#ifndef TOOLS_WAITS_H
#define TOOLS_WAITS_H

#include "tools/story.h"

/* Fills in a rank's threads. `history` is NULL, or has been read as far as the status. */
void tool_waits_add(Story *story, int rank, const RankStatus *status, const History *history);

/* Once every rank is added: finds who is absent from each collective, and a cycle. `stuck` says
 * that no rank is known to be getting on. */
void tool_waits_link(Story *story, bool stuck);

void tool_waits_free(Story *story);

#endif
