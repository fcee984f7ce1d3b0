/* The order that MPI imposes on one rank's matches. A receive can take a message only once
 *
 *   - every receive posted before it that could take the message has matched, and
 *   - every message sent before this one by the same rank that it could take has been taken.
 *
 * Either way it needs the match of a receive posted earlier. Only those needs are kept that the
 * program's order and other needs do not imply, so their number is linear.
 */
#ifndef TOOLS_ANALYSIS_PRECEDENCE_H
#define TOOLS_ANALYSIS_PRECEDENCE_H

#include "tools/analysis/trace.h"

/* Sets first_need and needs, and RECEIVE_OVERLAPS. */
void analysis_precedence_build(Trace *trace, TraceOrder *order);

static inline bool analysis_can_take(TraceReceive receive, TraceMessage message)
{
    return receive.comm == message.comm &&
           (receive.source == WILDCARD || receive.source == message.sender) &&
           (receive.tag == WILDCARD || receive.tag == message.tag);
}

/* The rule itself: whether `receive` taking `message` needs the match of `earlier`. */
static inline bool analysis_match_needs(const Trace *trace, TraceReceive receive, uint32_t message,
                                        TraceReceive earlier)
{
    if (earlier.flags & RECEIVE_PROBE)
        return false;
    if (analysis_can_take(earlier, analysis_message(trace, message)))
        return true;
    return earlier.message < message &&
           analysis_message(trace, earlier.message).sender ==
               analysis_message(trace, message).sender &&
           analysis_can_take(receive, analysis_message(trace, earlier.message));
}

#endif
