#include "tools/analysis/sweep.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tools/analysis/effects.h"
#include "tools/analysis/walk.h"

/* The future of those parts of a collective that have one set of sources. */
typedef struct Exits {
    uint32_t sources;
    Future future;
    struct Exits *next;
} Exits;

typedef struct {
    Exits *exits;
    uint32_t entries; /* that the walk has passed */
} Instance;

typedef struct {
    const Trace *trace;
    Futures futures;
    Future *ranks; /* of the point where the walk is, leaving out the rank's own points */
    EffectsTable matches, sends;
    Instance *instances;
    Map withdrawals; /* from a rank and point to 1 + the receive that is cancelled there */
    Rivals *rivals;
    SweepVisitor *visit;
    void *context;
} Sweep;

static void join_effects(Sweep *sweep, Effects *effects, Effects other)
{
    analysis_future_join(&sweep->futures, &effects->future, other.future);
    effects->receiver_point = MIN(effects->receiver_point, other.receiver_point);
}

static void join_point(Sweep *sweep, Future *future, const Moment *moment)
{
    analysis_future_join(&sweep->futures, future, sweep->ranks[moment->rank]);
    analysis_future_add(&sweep->futures, future, (Point){moment->rank, moment->point});
}

static void pass_exit(Sweep *sweep, const Moment *moment, uint32_t index)
{
    TraceCollective part = analysis_collective(sweep->trace, index);
    if (!part.sources)
        return;
    Exits **link = &sweep->instances[part.instance].exits;
    while (*link && (*link)->sources != part.sources)
        link = &(*link)->next;
    if (!*link) {
        *link = base_alloc(1, sizeof **link);
        (*link)->sources = part.sources;
    }
    join_point(sweep, &(*link)->future, moment);
}

static int compare_ranks(const void *left, const void *right)
{
    return *(const int32_t *)left - *(const int32_t *)right;
}

static void pass_entry(Sweep *sweep, int32_t rank, uint32_t index)
{
    Instance *instance = &sweep->instances[index];
    for (const Exits *exits = instance->exits; exits; exits = exits->next) {
        const TraceSet *set = &sweep->trace->sets[exits->sources];
        if (bsearch(&rank, set->ranks, (size_t)set->count, sizeof rank, compare_ranks))
            analysis_future_join(&sweep->futures, &sweep->ranks[rank], exits->future);
    }
    const uint32_t *first_part = &sweep->trace->order->first_part[index];
    if (++instance->entries < first_part[1] - first_part[0])
        return;
    for (Exits *exits; (exits = instance->exits); free(exits)) {
        analysis_future_drop(&sweep->futures, &exits->future);
        instance->exits = exits->next;
    }
}

static void pass_end(Sweep *sweep, const Moment *moment)
{
    const Trace *trace = sweep->trace;
    for (uint32_t i = moment->dones.first; i < moment->dones.end; i++) {
        TraceDone done = analysis_done(trace, i);
        if (done.kind == DONE_COLLECTIVE) {
            pass_exit(sweep, moment, done.index);
        } else if (done.kind == DONE_RECEIVE) {
            join_effects(sweep, analysis_effects_at(&sweep->matches, done.index),
                         (Effects){sweep->ranks[moment->rank], moment->point});
            analysis_rivals_pass_done(sweep->rivals, moment->rank, done.index);
        } else {
            uint32_t receive = analysis_awaited_match(trace, done);
            if (receive != TRACE_NONE)
                join_point(sweep, &analysis_effects_at(&sweep->matches, receive)->future, moment);
        }
    }
}

static void pass_match(Sweep *sweep, uint32_t receive)
{
    const TraceOrder *order = sweep->trace->order;
    Effects effects = *analysis_effects_at(&sweep->matches, receive);
    TraceSpan needs = analysis_order_needs(order, receive);
    for (uint32_t i = needs.first; i < needs.end; i++) {
        uint32_t need = analysis_order_need(order, i);
        if (need != TRACE_NONE)
            join_effects(sweep, analysis_effects_at(&sweep->matches, need), effects);
    }
    uint32_t message = analysis_receive(sweep->trace, receive).message;
    if (message != TRACE_NONE)
        join_effects(sweep, analysis_effects_at(&sweep->sends, message), effects);
}

/* A message that is to beat a cancellation must not depend on the call that cancels. */
static void pass_withdrawal(Sweep *sweep, const Moment *moment)
{
    uintptr_t found =
        (uintptr_t)base_map_get(&sweep->withdrawals, (uint64_t)moment->rank, moment->point);
    if (!found)
        return;
    Effects *effects = analysis_effects_at(&sweep->matches, (uint32_t)found - 1);
    Future *own = &sweep->ranks[moment->rank];
    analysis_future_join(&sweep->futures, own, effects->future);
    join_effects(sweep, effects, (Effects){*own, moment->point});
}

static void pass_post(Sweep *sweep, int rank, uint32_t index)
{
    TraceReceive receive = analysis_receive(sweep->trace, index);
    Effects effects = analysis_effects_take(&sweep->matches, index);
    const uint32_t *points = analysis_future_points(&sweep->futures, effects.future);
    After after = {points, {rank, MIN(points[rank], effects.receiver_point)}};
    Race race = {.kind = receive.flags & RECEIVE_CANCELLED ? RACE_CANCEL_WON : RACE_MATCH,
                 .rank = rank,
                 .receive = index};
    const Rival *rivals =
        analysis_rivals_pass_post(sweep->rivals, index, &after, &race.rival_count);
    uint32_t cancel = analysis_cancel_call(sweep->trace, index);
    if (receive.message != TRACE_NONE && cancel != TRACE_NONE &&
        analysis_start_point(cancel) < after.own.point)
        race.kind = RACE_CANCEL_LOST;
    if (race.rival_count || race.kind == RACE_CANCEL_LOST)
        sweep->visit(&race, rivals, sweep->context);
    analysis_future_join(&sweep->futures, &sweep->ranks[rank], effects.future);
    analysis_future_drop(&sweep->futures, &effects.future);
}

static void pass_start(Sweep *sweep, const Moment *moment)
{
    const Trace *trace = sweep->trace;
    Future *own = &sweep->ranks[moment->rank];
    pass_withdrawal(sweep, moment);
    for (uint32_t i = moment->receives.end; i-- > moment->receives.first;)
        pass_post(sweep, moment->rank, i);
    for (uint32_t i = moment->messages.first; i < moment->messages.end; i++) {
        Effects effects = analysis_effects_take(&sweep->sends, i);
        analysis_future_join(&sweep->futures, own, effects.future);
        analysis_future_drop(&sweep->futures, &effects.future);
        analysis_future_add(&sweep->futures, own,
                            (Point){analysis_message(trace, i).receiver, effects.receiver_point});
    }
    for (uint32_t i = moment->collectives.first; i < moment->collectives.end; i++)
        pass_entry(sweep, moment->rank, analysis_collective(trace, i).instance);
}

static void list_withdrawals(Sweep *sweep)
{
    const Trace *trace = sweep->trace;
    for (size_t i = 0; i < trace->cancels.capacity; i++) {
        uint32_t receive = (uint32_t)trace->cancels.entries[i].a;
        if (!trace->cancels.entries[i].number ||
            !(analysis_receive(trace, receive).flags & RECEIVE_CANCELLED))
            continue;
        Point at = analysis_match_cause(trace, analysis_receive_rank(trace, receive), receive);
        base_map_put(&sweep->withdrawals, (uint64_t)at.rank, at.point)->number = receive + 1;
    }
}

void analysis_sweep_run(const Trace *trace, SweepVisitor *visit, void *context)
{
    Rivals *rivals = analysis_rivals_open(trace);
    if (!rivals)
        return;
    Sweep sweep = {.trace = trace,
                   .ranks = base_alloc((size_t)trace->size, sizeof *sweep.ranks),
                   .matches = analysis_effects_open(trace->receive_count),
                   .sends = analysis_effects_open(trace->message_count),
                   .instances = base_alloc(trace->instance_count, sizeof *sweep.instances),
                   .rivals = rivals,
                   .visit = visit,
                   .context = context};
    analysis_futures_open(&sweep.futures, trace->size);
    list_withdrawals(&sweep);
    Walk walk;
    analysis_walk_open(&walk, trace);
    for (const Moment *moment; (moment = analysis_walk_next(&walk));) {
        if (moment->kind == MOMENT_START)
            pass_start(&sweep, moment);
        else if (moment->kind == MOMENT_END)
            pass_end(&sweep, moment);
        else
            pass_match(&sweep, moment->receive);
    }
    analysis_walk_close(&walk);
    analysis_futures_close(&sweep.futures);
    analysis_rivals_close(rivals);
    base_map_clear(&sweep.withdrawals);
    free(sweep.ranks);
    analysis_effects_close(&sweep.matches);
    analysis_effects_close(&sweep.sends);
    free(sweep.instances);
}
