/* Runs a job again and again, steered, until it fails.
 *
 * The first run is plain. After it, directed runs and chaos take turns; but while a program shows
 * nothing to branch on except its matches, directed runs alone can try them all.
 */
#ifndef TOOLS_HUNT_HUNT_H
#define TOOLS_HUNT_HUNT_H

#include "tools/hunt/explore.h"

typedef enum { STRATEGY_BOTH, STRATEGY_CHAOS, STRATEGY_DIRECTED } Strategy;

typedef struct {
    Ground ground;
    Strategy strategy;
    uint64_t seed, max_runs;

    uint64_t runs, voided; /* made until the failure, or in all */
    bool erred;            /* there has been a remark */
    Trial *failing;        /* or NULL */
    Trial *passing;        /* the first, or NULL */
    Explorer explorer;
} Hunt;

void hunt_search(Hunt *hunt);

/* For a hunt whose first run failed: makes a few more, in case one passes. */
void hunt_seek_passing(Hunt *hunt);

/* Whether no race in any run seen leads to a matching that has not been seen. */
bool hunt_is_exhausted(const Hunt *hunt);

void hunt_free(Hunt *hunt);

#endif
