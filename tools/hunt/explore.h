/* The matchings that a hunt has seen, and the leads to those it has not.
 *
 * Invariant: unless `partial` is set, every race of every matching seen has become a lead. So when
 * no lead is left, there is no other matching.
 */
#ifndef TOOLS_HUNT_EXPLORE_H
#define TOOLS_HUNT_EXPLORE_H

#include "tools/hunt/lead.h"
#include "tools/hunt/trial.h"

/* A zeroed one is empty. */
typedef struct {
    uint64_t seed;
    bool partial;        /* some run's races were not all looked at */
    bool given_up;       /* runs cannot be traced or planned, so no more are */
    unsigned variations; /* of all the runs */
    size_t matchings;
    size_t lead_count; /* that no run has covered, whether or not they are still worth a try */

    Script **scripts; /* one for each matching, while memory lasts */
    size_t script_count, script_capacity, choice_count;
    Lead *leads;
    size_t lead_capacity;
    Map tries; /* by Lead.lines */
} Explorer;

/* Takes in a run that passed. */
void hunt_explorer_learn(Explorer *explorer, Trial *trial);

/* The plan to try next, for the caller to free; or NULL. */
Script *hunt_explorer_next(Explorer *explorer, unsigned *retries);

void hunt_explorer_free(Explorer *explorer);

#endif
