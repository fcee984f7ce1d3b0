/* A run that has not been seen yet: a recorded one, with one receive given another outcome.
 *
 * A lead keeps everything that does not causally follow that receive's match, and not only the
 * rival's past. Races that are independent of each other are then tried in every combination: of
 * the runs seen, take one that shares the most with a matching that is missing; its lead for the
 * next match of that matching shares more.
 */
#ifndef TOOLS_HUNT_LEAD_H
#define TOOLS_HUNT_LEAD_H

#include "tools/analysis/trace.h"
#include "tools/hunt/script.h"

typedef struct {
    const Script *script;
    int rank;
    uint32_t match;
    int32_t source; /* its new outcome */
    uint32_t *kept; /* for each rank, how many of the record's events come before the cut */
    Map open;       /* (rank, event) of the receives posted before the cut that match after it */
    uint64_t lines; /* a hash of the source lines involved */
    unsigned tries;
} Lead;

/* `rival` is a message of the trace, or TRACE_NONE to have the receive cancelled. The script, which
 * is of the same run, must outlive the lead. False if it lacks the receive. Linear time. */
bool hunt_lead_make(const Script *script, const Trace *trace, uint32_t receive, uint32_t rival,
                    Lead *lead);
void hunt_lead_free(Lead *lead);

/* Whether a run made all of the lead's matches. */
bool hunt_lead_is_covered(const Lead *lead, const Script *run);

bool hunt_lead_can_be_forced(const Lead *lead);
Script *hunt_lead_plan(const Lead *lead);

#endif
