#include "tools/analysis/walk.h"

#include <stdlib.h>

/* The call of the item before `index` in a rank's span. */
HOT uint32_t call_before(const Packed *calls, TraceSpan own, uint32_t index)
{
    return index > own.first ? analysis_packed_get_index(calls, index - 1) : TRACE_NONE;
}

HOT uint32_t done_call_before(const Trace *trace, TraceSpan own, uint32_t index)
{
    return index > own.first ? analysis_done_call(trace, analysis_done(trace, index - 1))
                             : TRACE_NONE;
}

static WalkRank past_the_end(const Trace *trace, int rank)
{
    const TraceRank *own = &trace->ranks[rank];
    return (WalkRank){
        .moment = {.rank = rank,
                   .point = analysis_start_point(own->call_count),
                   .messages.first = own->messages.end,
                   .receives.first = own->receives.end,
                   .collectives.first = own->collectives.end,
                   .dones.first = own->dones.end},
        .send_call = call_before(&trace->messages.send_call, own->messages, own->messages.end),
        .post_call = call_before(&trace->receives.post_call, own->receives, own->receives.end),
        .enter_call =
            call_before(&trace->collectives.enter_call, own->collectives, own->collectives.end),
        .done_call = done_call_before(trace, own->dones, own->dones.end)};
}

void analysis_walk_open(Walk *walk, const Trace *trace)
{
    *walk = (Walk){.trace = trace,
                   .step = trace->order->step_count,
                   .matches_left = trace->order->match_count,
                   .ranks = base_alloc((size_t)trace->size, sizeof *walk->ranks),
                   .match.kind = MOMENT_MATCH};
    for (int rank = 0; rank < trace->size; rank++)
        walk->ranks[rank] = past_the_end(trace, rank);
}

static const Moment *previous_point(const Trace *trace, WalkRank *next)
{
    Moment *at = &next->moment;
    const TraceRank *own = &trace->ranks[at->rank];
    uint32_t call = --at->point / 2;
    if (at->point == analysis_end_point(call)) {
        at->kind = MOMENT_END;
        at->dones.end = at->dones.first;
        while (next->done_call == call)
            next->done_call = done_call_before(trace, own->dones, --at->dones.first);
        return at;
    }
    at->kind = MOMENT_START;
    at->messages.end = at->messages.first;
    while (next->send_call == call)
        next->send_call =
            call_before(&trace->messages.send_call, own->messages, --at->messages.first);
    at->receives.end = at->receives.first;
    while (next->post_call == call)
        next->post_call =
            call_before(&trace->receives.post_call, own->receives, --at->receives.first);
    at->collectives.end = at->collectives.first;
    while (next->enter_call == call)
        next->enter_call =
            call_before(&trace->collectives.enter_call, own->collectives, --at->collectives.first);
    return at;
}

const Moment *analysis_walk_next(Walk *walk)
{
    const Trace *trace = walk->trace;
    while (!walk->left) {
        if (!walk->step)
            return NULL;
        OrderStep step = analysis_order_step(trace->order, --walk->step);
        if (step.kind == STEP_RANK) {
            walk->rank = (int)step.value;
        } else if (step.kind == STEP_POINTS) {
            walk->left = step.value;
        } else {
            uint32_t receive =
                analysis_packed_get_index(&trace->order->matches, --walk->matches_left);
            TraceSpan own = trace->ranks[walk->rank].receives;
            bool is_own = receive >= own.first && receive < own.end;
            walk->match.receive = receive;
            walk->match.rank = is_own ? walk->rank : analysis_receive_rank(trace, receive);
            return &walk->match;
        }
    }
    walk->left--;
    return previous_point(trace, &walk->ranks[walk->rank]);
}

void analysis_walk_close(Walk *walk)
{
    free(walk->ranks);
}
