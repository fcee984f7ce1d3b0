/* Happens-before, and one order of a trace that agrees with it.
 *
 * The things ordered are moments: the start of a call, its end, and the match of a receive, which
 * happens inside MPI at no fixed point of any call. One moment must come before another if
 *
 *   - they are starts or ends on one rank, in that order;
 *   - it is the send, or the posting, and the other is the match;
 *   - it is the match, and the other completes the receive, or the send if that is synchronous;
 *   - it is a match that the other match needs (precedence.h);
 *   - it enters a collective, and the other completes a part that has this rank as a source.
 *
 * A cancelled receive's "match" is its withdrawal, which follows the call that cancels it.
 */
#ifndef TOOLS_ANALYSIS_ORDER_H
#define TOOLS_ANALYSIS_ORDER_H

#include "tools/analysis/trace.h"

/* A rank's starts and ends are numbered together, as its points. */
static inline uint32_t analysis_start_point(uint32_t call)
{
    return 2 * call;
}

static inline uint32_t analysis_end_point(uint32_t call)
{
    return 2 * call + 1;
}

/* Sets trace->order, adjusts the times and marks unexpected messages. False if messages form a
 * cycle, which no run can. */
bool analysis_order_build(Trace *trace);

typedef struct {
    enum {
        STEP_POINTS, /* the rank passes `value` points */
        STEP_MATCH,  /* the next receive in TraceOrder.matches matches */
        STEP_RANK,   /* the steps since the last of this kind were rank `value`'s */
    } kind;
    uint32_t value;
} OrderStep;

HOT OrderStep analysis_order_step(const TraceOrder *order, size_t index)
{
    uint32_t number = analysis_packed_get_index(&order->steps, index);
    return (OrderStep){number & TRACE_KIND_MASK, number >> TRACE_KIND_BITS};
}

/* Where a receive's needs are, for analysis_order_need. */
HOT TraceSpan analysis_order_needs(const TraceOrder *order, uint32_t receive)
{
    return (TraceSpan){analysis_packed_get_index(&order->first_need, receive),
                       analysis_packed_get_index(&order->first_need, receive + 1)};
}

HOT uint32_t analysis_order_need(const TraceOrder *order, uint32_t index)
{
    return analysis_packed_get_index(&order->needs, index);
}

/* The call at which a rank enters a collective, or TRACE_NONE if it never does. */
uint32_t analysis_order_entry(const Trace *trace, uint32_t instance, int rank);

/* The receive whose match a completion waits for, or TRACE_NONE. */
static inline uint32_t analysis_awaited_match(const Trace *trace, TraceDone done)
{
    if (done.kind == DONE_RECEIVE)
        return analysis_has_match(analysis_receive(trace, done.index)) ? done.index : TRACE_NONE;
    if (done.kind == DONE_SEND && analysis_message(trace, done.index).flags & MESSAGE_SYNCHRONOUS)
        return analysis_message(trace, done.index).receive;
    return TRACE_NONE;
}

/* The point besides its posting that a match comes after. `rank` is the receive's. */
typedef struct {
    int rank;
    uint32_t point;
} Point;

HOT Point analysis_match_cause(const Trace *trace, int rank, uint32_t index)
{
    TraceReceive receive = analysis_receive(trace, index);
    if (receive.message != TRACE_NONE) {
        TraceMessage message = analysis_message(trace, receive.message);
        return (Point){message.sender, analysis_start_point(message.send_call)};
    }
    uint32_t cancel = analysis_cancel_call(trace, index);
    return (Point){rank, analysis_start_point(cancel == TRACE_NONE ? receive.post_call : cancel)};
}

#endif
