#include "tools/analysis/walk.h"

#include <stdlib.h>

void analysis_walk_open(Walk *walk, const Trace *trace)
{
    *walk = (Walk){.trace = trace,
                   .step = trace->order->step_count,
                   .latest = base_alloc((size_t)trace->size, sizeof *walk->latest),
                   .match.kind = MOMENT_MATCH};
    for (int rank = 0; rank < trace->size; rank++) {
        const TraceRank *own = &trace->ranks[rank];
        walk->latest[rank] = (Moment){.rank = rank,
                                      .point = analysis_start_point(own->call_count),
                                      .messages.first = own->messages.end,
                                      .receives.first = own->receives.end,
                                      .collectives.first = own->collectives.end,
                                      .dones.first = own->dones.end};
    }
}

static const Moment *previous_point(const Trace *trace, Moment *at)
{
    const TraceRank *own = &trace->ranks[at->rank];
    uint32_t call = --at->point / 2;
    if (at->point == analysis_end_point(call)) {
        at->kind = MOMENT_END;
        at->dones.end = at->dones.first;
        while (at->dones.first > own->dones.first &&
               analysis_done_call(trace, trace->dones[at->dones.first - 1]) == call)
            at->dones.first--;
        return at;
    }
    at->kind = MOMENT_START;
    at->messages.end = at->messages.first;
    while (at->messages.first > own->messages.first &&
           trace->messages[at->messages.first - 1].send_call == call)
        at->messages.first--;
    at->receives.end = at->receives.first;
    while (at->receives.first > own->receives.first &&
           trace->receives[at->receives.first - 1].post_call == call)
        at->receives.first--;
    at->collectives.end = at->collectives.first;
    while (at->collectives.first > own->collectives.first &&
           trace->collectives[at->collectives.first - 1].enter_call == call)
        at->collectives.first--;
    return at;
}

const Moment *analysis_walk_next(Walk *walk)
{
    const Trace *trace = walk->trace;
    while (!walk->left) {
        if (!walk->step)
            return NULL;
        OrderStep step = trace->order->steps[--walk->step];
        if (step.kind == STEP_RANK) {
            walk->rank = (int)step.value;
        } else if (step.kind == STEP_POINTS) {
            walk->left = step.value;
        } else {
            TraceSpan own = trace->ranks[walk->rank].receives;
            bool is_own = step.value >= own.first && step.value < own.end;
            walk->match.receive = step.value;
            walk->match.rank = is_own ? walk->rank : analysis_receive_rank(trace, step.value);
            return &walk->match;
        }
    }
    walk->left--;
    return previous_point(trace, &walk->latest[walk->rank]);
}

void analysis_walk_close(Walk *walk)
{
    free(walk->latest);
}
