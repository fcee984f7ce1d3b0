/* A run that has not been seen yet: a recorded one, with one receive given another outcome.
 *
 * An alternative keeps everything that does not causally follow that receive's match, and not only
 * the rival's past. Races that are independent of each other are then tried in every combination:
 * of the runs seen, take one that shares the most with a matching that is missing; its alternative
 * for the next match of that matching shares more.
 */
#ifndef TOOLS_HUNT_ALTERNATIVE_H
#define TOOLS_HUNT_ALTERNATIVE_H

#include "tools/analysis/trace.h"
#include "tools/hunt/schedule.h"

typedef struct {
    const Schedule *schedule;
    int rank;
    uint32_t match;
    int32_t source; /* its new outcome */
    uint32_t *kept; /* for each rank, how many of the record's events come before the cut */
    Map open;       /* (rank, event) of the receives posted before the cut that match after it */
    uint64_t lines; /* a hash of the source lines involved */
    unsigned tries;
} Alternative;

/* `rival` is a message of the trace, or TRACE_NONE to have the receive cancelled. The schedule,
 * which is of the same run, must outlive the alternative. False if it lacks the receive. Linear
 * time. */
bool hunt_alternative_make(const Schedule *schedule, const Trace *trace, uint32_t receive,
                           uint32_t rival, Alternative *alternative);
void hunt_alternative_free(Alternative *alternative);

/* Whether a run made all of the alternative's matches. */
bool hunt_alternative_is_covered(const Alternative *alternative, const Schedule *run);

bool hunt_alternative_can_be_forced(const Alternative *alternative);
Schedule *hunt_alternative_plan(const Alternative *alternative);

#endif
