/* Whether one rank is waiting, or at work. Only the first can be part of a hang.
 *
 * Being inside MPI does not settle it: the rank may be in a long transfer or a user's reduction,
 * and another of its threads may be computing. Nor does being outside: it may be in a loop around
 * MPI_Iprobe. These functions depend on their arguments alone.
 */
#ifndef TOOLS_SUPERVISE_WAITING_H
#define TOOLS_SUPERVISE_WAITING_H

#include "libcontrol/snapshot.h"
#include "tools/outcome/summary.h"

/* In rising order, so that a job is as the least of its ranks. */
typedef enum { WAITING_NO, WAITING_MAYBE, WAITING_YES, WAITING_ENDED } Waiting;

/* What earlier snapshots of a rank add to the latest. */
typedef struct {
    bool still_polls;   /* it has polled in vain lately */
    bool was_idle;      /* its `idle` has risen in this round */
    bool threads_moved; /* its `blocked_digest` has changed in this round */
    bool is_blocked;    /* see tool_waiting_is_blocked */
} RankTrend;

/* A recorded rank tells only which call each thread is in. */
Waiting tool_waiting_recorded(const RankSnapshot *rank, RankTrend trend);

/* A replayed rank also counts the times that it waits and nothing arrives. */
Waiting tool_waiting_replayed(const RankSnapshot *rank, RankTrend trend);

/* Whether a rank is in a collective that it cannot leave until another rank makes progress.
 * `exhausted` says that it has begun its last recorded call. */
bool tool_waiting_is_blocked(const RankSummary *now, int rank, bool exhausted);

#endif
