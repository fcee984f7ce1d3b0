#include "tools/hunt/alternative.h"

#include <stdlib.h>

#include "tools/analysis/order.h"

/* A pass through a trace in causal order, which finds what follows from one match. */
typedef struct {
    const Trace *trace;
    uint32_t *first_lost;     /* for each rank, its first point that follows; or TRACE_NONE */
    bool *stands;             /* for each receive: it has matched, and that does not follow */
    uint32_t *points, *dones; /* for each rank, the next of each */
    Map entries;              /* (collective, set of sources) to 1, or 2 if one of them is lost */
} Pass;

static bool is_lost(const Pass *pass, Point point)
{
    return point.point >= pass->first_lost[point.rank];
}

static bool match_stands(const Pass *pass, uint32_t index)
{
    const Trace *trace = pass->trace;
    const TraceOrder *order = trace->order;
    int rank = analysis_receive_rank(trace, index);
    if (is_lost(pass,
                (Point){rank, analysis_start_point(analysis_receive(trace, index).post_call)}) ||
        is_lost(pass, analysis_match_cause(trace, rank, index)))
        return false;
    TraceSpan needs = analysis_order_needs(order, index);
    for (uint32_t i = needs.first; i < needs.end; i++) {
        uint32_t need = analysis_order_need(order, i);
        if (need != TRACE_NONE && !pass->stands[need])
            return false;
    }
    return true;
}

static bool collective_stands(Pass *pass, TraceCollective part)
{
    MapEntry *entry = base_map_put(&pass->entries, part.instance, part.sources);
    if (!entry->number) {
        const TraceSet *sources = &pass->trace->sets[part.sources];
        entry->number = 1;
        for (int32_t i = 0; i < sources->count; i++) {
            int rank = sources->ranks[i];
            uint32_t call = analysis_order_entry(pass->trace, part.instance, rank);
            if (call != TRACE_NONE && is_lost(pass, (Point){rank, analysis_start_point(call)}))
                entry->number = 2;
        }
    }
    return entry->number == 1;
}

static bool done_stands(Pass *pass, TraceDone done)
{
    if (done.kind == DONE_COLLECTIVE)
        return collective_stands(pass, analysis_collective(pass->trace, done.index));
    uint32_t match = analysis_awaited_match(pass->trace, done);
    return match == TRACE_NONE || pass->stands[match];
}

static void pass_points(Pass *pass, int rank, uint32_t count)
{
    const Trace *trace = pass->trace;
    pass->points[rank] += count;
    for (uint32_t *next = &pass->dones[rank];
         pass->first_lost[rank] == TRACE_NONE && *next < trace->ranks[rank].dones.end; ++*next) {
        uint32_t point = analysis_end_point(analysis_done_call(trace, analysis_done(trace, *next)));
        if (point >= pass->points[rank])
            break;
        if (!done_stands(pass, analysis_done(trace, *next)))
            pass->first_lost[rank] = point;
    }
}

static void run_pass(Pass *pass, uint32_t changed)
{
    const TraceOrder *order = pass->trace->order;
    size_t matches = 0;
    for (size_t begin = 0, end = 0; end < order->step_count; end++) {
        OrderStep turn = analysis_order_step(order, end);
        for (; turn.kind == STEP_RANK && begin <= end; begin++) {
            OrderStep step = analysis_order_step(order, begin);
            if (step.kind == STEP_POINTS) {
                pass_points(pass, (int)turn.value, step.value);
            } else if (step.kind == STEP_MATCH) {
                uint32_t receive = analysis_packed_get_index(&order->matches, matches++);
                pass->stands[receive] = receive != changed && match_stands(pass, receive);
            }
        }
    }
}

static void cut(const Trace *trace, uint32_t changed, Alternative *alternative)
{
    size_t size = (size_t)trace->size;
    Pass pass = {.trace = trace,
                 .first_lost = base_alloc(size, sizeof(uint32_t)),
                 .stands = base_alloc(trace->receive_count, sizeof(bool)),
                 .points = base_alloc(size, sizeof(uint32_t)),
                 .dones = base_alloc(size, sizeof(uint32_t))};
    for (size_t rank = 0; rank < size; rank++) {
        pass.first_lost[rank] = TRACE_NONE;
        pass.dones[rank] = trace->ranks[rank].dones.first;
    }
    run_pass(&pass, changed);

    alternative->kept = base_alloc(size, sizeof *alternative->kept);
    for (size_t rank = 0; rank < size; rank++) {
        const TraceRank *own = &trace->ranks[rank];
        uint32_t lost = pass.first_lost[rank];
        alternative->kept[rank] = analysis_call_position(
            trace, (int)rank, lost == TRACE_NONE ? own->call_count : lost / 2);
        for (uint32_t i = own->receives.first; i < own->receives.end; i++)
            if (!pass.stands[i] && analysis_receive(trace, i).position < alternative->kept[rank])
                base_map_put(&alternative->open, rank, analysis_receive(trace, i).position)
                    ->number = true;
    }
    free(pass.first_lost);
    free(pass.stands);
    free(pass.points);
    free(pass.dones);
    base_map_clear(&pass.entries);
}

/* The sender's rank in its own group of the message's communicator. */
static int32_t source_of(const Trace *trace, TraceMessage message)
{
    const TraceComm *comm = &trace->comms[message.comm];
    for (int32_t i = 0; i < comm->size + comm->remote_size; i++)
        if (comm->members[i] == message.sender)
            return i < comm->size ? i : i - comm->size;
    return CHOICE_NO_SOURCE;
}

bool hunt_alternative_make(const Schedule *schedule, const Trace *trace, uint32_t receive,
                           uint32_t rival, Alternative *alternative)
{
    int rank = analysis_receive_rank(trace, receive);
    *alternative = (Alternative){
        .schedule = schedule,
        .rank = rank,
        .match = hunt_schedule_find_match(&schedule->ranks[rank],
                                          analysis_receive(trace, receive).position),
        .source = rival == TRACE_NONE ? CHOICE_CANCELLED
                                      : source_of(trace, analysis_message(trace, rival))};
    if (alternative->match == SCHEDULE_NONE || alternative->source == CHOICE_NO_SOURCE)
        return false;
    cut(trace, receive, alternative);
    return true;
}

void hunt_alternative_free(Alternative *alternative)
{
    free(alternative->kept);
    base_map_clear(&alternative->open);
}

static bool is_open(const Alternative *alternative, int rank, uint32_t event)
{
    return base_map_get(&alternative->open, (uint64_t)rank, event);
}

static bool has_match(const RankSchedule *run, size_t index, int32_t source)
{
    return index < run->match_count && run->matches[index].source == source;
}

bool hunt_alternative_is_covered(const Alternative *alternative, const Schedule *run)
{
    if (run->size != alternative->schedule->size ||
        !has_match(&run->ranks[alternative->rank], alternative->match, alternative->source))
        return false;
    for (int rank = 0; rank < run->size; rank++) {
        const RankSchedule *own = &alternative->schedule->ranks[rank];
        for (size_t i = 0; i < own->match_count && own->matches[i].event < alternative->kept[rank];
             i++) {
            const ScheduleMatch *match = &own->matches[i];
            if (match->source != CHOICE_NO_SOURCE &&
                !has_match(&run->ranks[rank], i, match->source) &&
                !is_open(alternative, rank, match->event))
                return false;
        }
    }
    return true;
}

static uint32_t changed_choice(const Alternative *alternative)
{
    return alternative->schedule->ranks[alternative->rank].matches[alternative->match].choice;
}

bool hunt_alternative_can_be_forced(const Alternative *alternative)
{
    return changed_choice(alternative) != SCHEDULE_NONE;
}

Schedule *hunt_alternative_plan(const Alternative *alternative)
{
    const Schedule *schedule = alternative->schedule;
    Schedule *plan = hunt_plan_new(schedule->size);
    for (int rank = 0; rank < schedule->size; rank++) {
        const RankSchedule *own = &schedule->ranks[rank];
        for (size_t i = 0; i < own->choice_count && own->choices[i].event < alternative->kept[rank];
             i++) {
            Choice *choice = hunt_plan_add(&plan->ranks[rank], own, i, CHOICE_EXACT);
            if (is_open(alternative, rank, own->choices[i].event))
                choice->source = CHOICE_NO_SOURCE;
        }
    }
    hunt_plan_add(&plan->ranks[alternative->rank], &schedule->ranks[alternative->rank],
                  changed_choice(alternative), CHOICE_EXACT)
        ->source = alternative->source;
    return plan;
}
