/* Runs a job again and again, steered, until it fails.
 *
 * A bug that needs a rare order of messages may not show in a thousand plain runs, and so cannot be
 * recorded. A hunt brings rare orders about in two ways. A chaos run upsets the timing at random. A
 * directed run repeats the choices of an earlier run (schedule.h) up to a race, and gives that
 * receive another message (alternative.h, explore.h). Every run is recorded (trial.h), and a
 * failure is then narrowed down to the choices that cause it (culprit.h).
 *
 * The first run is plain. After it, directed runs and chaos alternate; but while a program shows
 * nothing to branch on except its matches, directed runs alone can try them all. If ranks
 * have threads, most directed runs hold one of those up instead (threads.h), and some runs are
 * serial.
 */
#ifndef TOOLS_HUNT_HUNT_H
#define TOOLS_HUNT_HUNT_H

#include "tools/hunt/explore.h"

typedef enum { STRATEGY_BOTH, STRATEGY_CHAOS, STRATEGY_DIRECTED } Strategy;

typedef struct {
    HuntSetup setup;
    Strategy strategy;
    uint64_t seed, max_runs;

    uint64_t runs, voided; /* made until the failure, or in all */
    bool erred;            /* there has been a remark */
    Trial *failing;        /* or NULL */
    Trial *passing;        /* the first, or NULL */
    Explorer explorer;

    bool has_threads;
    Handovers handovers;
    uint64_t chaos_runs, serial_runs;
} Hunt;

void hunt_search(Hunt *hunt);

/* For a hunt whose first run failed: makes a few more, in case one passes. */
void hunt_seek_passing(Hunt *hunt);

/* Whether no race in any run seen gives a matching that has not been seen. */
bool hunt_is_exhausted(const Hunt *hunt);

void hunt_free(Hunt *hunt);

#endif
