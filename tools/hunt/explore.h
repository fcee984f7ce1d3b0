/* The matchings that a hunt has seen, and the alternatives that may give others.
 *
 * Invariant: unless `partial` is set, every race of every matching seen has become an alternative.
 * So when no alternative is left, there is no other matching.
 */
#ifndef TOOLS_HUNT_EXPLORE_H
#define TOOLS_HUNT_EXPLORE_H

#include "tools/hunt/alternative.h"
#include "tools/hunt/trial.h"

/* A zeroed one is empty. */
typedef struct {
    uint64_t seed;
    bool partial;        /* some run's races were not all looked at */
    bool given_up;       /* runs cannot be traced or planned, so no more are */
    unsigned variations; /* of all the runs */
    size_t matchings;
    /* Those that no run has covered, whether or not they are still worth a try. */
    size_t alternative_count;

    Schedule **schedules; /* one for each matching, while memory lasts */
    size_t schedule_count, schedule_capacity, choice_count;
    Alternative *alternatives;
    size_t alternative_capacity;
    Map tries; /* by Alternative.lines */
} Explorer;

/* Takes in a run that passed. */
void hunt_explorer_learn(Explorer *explorer, Trial *trial);

/* The plan to try next, for the caller to free; or NULL. */
Schedule *hunt_explorer_next(Explorer *explorer, unsigned *retries);

void hunt_explorer_free(Explorer *explorer);

#endif
