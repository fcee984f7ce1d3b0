/* Tells a replay that is stuck from one that is slow.
 *
 * Invariant: time counts as quiet only in rounds, in each of which no rank got on and every rank
 * that is not held was seen to wait. A rank that computes, sleeps, is stopped or gets no CPU holds
 * the round open, however long that takes.
 */
#ifndef TOOLS_SUPERVISE_STALL_H
#define TOOLS_SUPERVISE_STALL_H

#include <stdbool.h>

#include "libcontrol/board.h"
#include "tools/outcome/summary.h"

/* A zeroed Stall is ready. */
typedef struct {
    double still; /* seconds since any rank got on */
    /* The part of that in which all waited. It rises at a twelfth of the rate while some rank may
     * be working inside MPI, or some thread may be about to wake. */
    double quiet;
    uint64_t progress;
    uint64_t *idle; /* each rank's at the start of the round */
    /* By rank, once the replay has been still for a while: whether it is in a collective that it
     * cannot leave until another rank gets on. Otherwise NULL. */
    bool *barred;
    double progress_time, round_time;
} Stall;

/* `record` is NULL if the slots are not those of a whole job. */
void tool_stall_sample(Stall *stall, const BoardSlot *slots, int size, const Record *record);

/* The summary of the replay so far. It reads every event up to there. */
void tool_stall_read(RunSummary *summary, const BoardSlot *slots, const Record *record);

/* A rank may still be writing its slot, and may have scribbled over it. The copy lasts until the
 * next call. */
const RankStatus *tool_stall_status(const BoardSlot *slot);
void tool_stall_free(Stall *stall);

/* Whether some thread of the rank is inside an MPI call. */
bool tool_stall_is_inside(const BoardSlot *slot);

#endif
