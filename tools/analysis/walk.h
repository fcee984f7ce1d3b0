/* Goes through a trace's moments (order.h) backwards, so that each comes after all its effects. */
#ifndef TOOLS_ANALYSIS_WALK_H
#define TOOLS_ANALYSIS_WALK_H

#include "tools/analysis/order.h"

typedef enum { MOMENT_START, MOMENT_END, MOMENT_MATCH } MomentKind;

typedef struct {
    MomentKind kind;
    int rank;
    uint32_t point;                            /* of a start or an end */
    TraceSpan messages, receives, collectives; /* what a start begins */
    TraceSpan dones;                           /* what an end completes */
    uint32_t receive;                          /* of a match */
} Moment;

/* Where the walk is on one rank. The calls are those of the items just before the moment's spans,
 * or TRACE_NONE. */
typedef struct {
    Moment moment;
    uint32_t send_call, post_call, enter_call, done_call;
} WalkRank;

typedef struct {
    const Trace *trace;
    size_t step, matches_left;
    uint32_t left; /* points in the current step */
    int rank;
    WalkRank *ranks;
    Moment match;
} Walk;

void analysis_walk_open(Walk *walk, const Trace *trace);

/* NULL after the earliest. The moment lasts until the next call. */
const Moment *analysis_walk_next(Walk *walk);
void analysis_walk_close(Walk *walk);

#endif
