#include "tools/analysis/past.h"

#include <stdlib.h>
#include <sys/param.h>

#include "tools/analysis/walk.h"

static void add_point(Past *past, Point point)
{
    past->points[point.rank] = MAX(past->points[point.rank], point.point + 1);
}

static void add_match_causes(Past *past, const Trace *trace, int rank, uint32_t receive)
{
    const TraceOrder *order = trace->order;
    add_point(past,
              (Point){rank, analysis_start_point(analysis_receive(trace, receive).post_call)});
    add_point(past, analysis_match_cause(trace, rank, receive));
    TraceSpan needs = analysis_order_needs(order, receive);
    for (uint32_t i = needs.first; i < needs.end; i++)
        if (analysis_order_need(order, i) != TRACE_NONE)
            past->matches[analysis_order_need(order, i)] = true;
}

/* `added` has, for each collective, the set of sources that was added last. */
static void add_sources(Past *past, const Trace *trace, TraceCollective part, uint32_t *added)
{
    const TraceSet *sources = &trace->sets[part.sources];
    if (added[part.instance] == part.sources)
        return;
    added[part.instance] = part.sources;
    for (int32_t i = 0; i < sources->count; i++) {
        int rank = sources->ranks[i];
        uint32_t entry = analysis_order_entry(trace, part.instance, rank);
        if (entry != TRACE_NONE)
            add_point(past, (Point){rank, analysis_start_point(entry)});
    }
}

/* Adds all that comes before what it has, in linear time. */
static void add_causes(Past *past, const Trace *trace)
{
    uint32_t *added = base_alloc(trace->instance_count, sizeof *added);
    Walk walk;
    analysis_walk_open(&walk, trace);
    for (const Moment *moment; (moment = analysis_walk_next(&walk));) {
        if (moment->kind == MOMENT_MATCH && past->matches[moment->receive])
            add_match_causes(past, trace, moment->rank, moment->receive);
        if (moment->kind != MOMENT_END ||
            !analysis_past_has(past, (Point){moment->rank, moment->point}))
            continue;
        for (uint32_t i = moment->dones.first; i < moment->dones.end; i++) {
            TraceDone done = analysis_done(trace, i);
            uint32_t receive = analysis_awaited_match(trace, done);
            if (receive != TRACE_NONE)
                past->matches[receive] = true;
            else if (done.kind == DONE_COLLECTIVE)
                add_sources(past, trace, analysis_collective(trace, done.index), added);
        }
    }
    analysis_walk_close(&walk);
    free(added);
}

static bool shows_failure(const Trace *trace, int rank)
{
    uint32_t last = trace->ranks[rank].call_count - 1;
    if (last == TRACE_NONE)
        return false;
    if (trace->failure.outcome == OUTCOME_HUNG || trace->failure.outcome == OUTCOME_KILLED)
        return format_call_info(analysis_call_site(trace, rank, last)->call)->shape !=
               SHAPE_FINALIZE;
    return rank == trace->failure.rank;
}

void analysis_past_of_failure(Past *past, const Trace *trace)
{
    past->points = base_alloc((size_t)trace->size, sizeof *past->points);
    past->matches = base_alloc(trace->receive_count, sizeof *past->matches);
    if (trace->failure.outcome == OUTCOME_FINISHED)
        return;
    for (int rank = 0; rank < trace->size; rank++)
        if (shows_failure(trace, rank))
            past->points[rank] = analysis_start_point(trace->ranks[rank].call_count);
    add_causes(past, trace);
}

void analysis_past_close(Past *past)
{
    free(past->points);
    free(past->matches);
}
