/* Tells a replay that is stuck from one that is slow.
 *
 * Invariant: time counts as quiet only in rounds, in each of which no rank got on and every rank
 * that is not held was seen to wait. A rank that computes, sleeps, is stopped or gets no CPU holds
 * the round open, however long that takes.
 */
#ifndef TOOLS_STALL_H
#define TOOLS_STALL_H

#include <stdbool.h>

#include "liblog/board.h"

/* A zeroed Stall is ready. */
typedef struct {
    double still; /* seconds since any rank got on */
    /* The part of that in which all waited. It rises at a twelfth of the rate while some rank may
     * be working inside MPI, or some thread may be about to wake. */
    double quiet;
    uint64_t progress;
    uint64_t *idle; /* each rank's at the start of the round */
    double progress_time, round_time;
} Stall;

void tool_stall_sample(Stall *stall, const BoardSlot *slots, int size);
void tool_stall_free(Stall *stall);

/* Whether some thread of the rank is inside an MPI call. */
bool tool_stall_is_inside(const BoardSlot *slot);

#endif
