/* The order comes from running the trace again: a rank goes on until it needs a point that another
 * has not passed, and waits for it. */
#include "tools/analysis/bulk.h"
#include "tools/analysis/order.h"

#include <stdlib.h>
#include <sys/param.h>

#include "tools/analysis/precedence.h"
#include "tools/analysis/tables.h"

/* The race analysis holds a vector for each message in flight in this order. So ranks take short
 * turns, and one that is far ahead of its receivers runs only when no other can. */
enum { TIME_SLICE = 256, FAR_AHEAD = 1024, NOBODY = -1 };

typedef struct {
    uint32_t point; /* the next to pass */
    uint32_t done;  /* the next completion */
    uint32_t sent, taken;
    uint64_t time;   /* of the last point */
    uint64_t causes; /* the latest time among the next point's causes so far */
    int32_t source;  /* how many of a collective's sources have been seen to enter */
    uint32_t *stack; /* matches that the completion awaits, each needed by the one below */
    size_t depth, capacity;
    Point awaited;
    int next;    /* in the queue or the list of waiters that it is in */
    int waiters; /* the ranks that wait for this one */
} Runner;

typedef struct {
    int first, last;
} Queue;

/* The last set of sources that was seen to have entered a collective, and when. */
typedef struct {
    uint32_t sources;
    uint64_t time;
} Entered;

typedef struct {
    Trace *trace;
    TraceOrder *order;
    Runner *runners;
    bool *matched;
    Entered *entered;
    uint64_t origin;
    Queue queues[2]; /* the second is for those far ahead */
} Ordering;

static void add_step(Ordering *run, unsigned kind, uint32_t value)
{
    TraceOrder *order = run->order;
    if (kind == STEP_POINTS && order->step_count &&
        order->steps[order->step_count - 1].kind == STEP_POINTS)
        order->steps[order->step_count - 1].value++;
    else
        BULK_APPEND(order->steps, order->step_count, (OrderStep){kind, value});
}

static bool has_passed(Ordering *run, Runner *runner, Point point)
{
    runner->awaited = point;
    return run->runners[point.rank].point > point.point;
}

static uint64_t start_time(const Ordering *run, int rank, uint32_t call)
{
    return run->trace->ranks[rank].calls[call].start;
}

static void push_match(Runner *runner, uint32_t receive)
{
    runner->stack =
        base_reserve(runner->stack, &runner->capacity, runner->depth + 1, sizeof *runner->stack);
    runner->stack[runner->depth++] = receive;
}

/* Makes a match on `rank`, after those that it needs. A stack that outlives a wait keeps a long
 * chain of needs from being walked again and again. */
static bool make_match(Ordering *run, Runner *runner, int rank, uint32_t wanted)
{
    const TraceOrder *order = run->order;
    if (!runner->depth)
        push_match(runner, wanted);
    while (runner->depth) {
        uint32_t index = runner->stack[runner->depth - 1];
        if (run->matched[index]) {
            runner->depth--;
            continue;
        }
        const TraceReceive *receive = &run->trace->receives[index];
        Point cause = analysis_match_cause(run->trace, rank, index);
        if (!has_passed(run, runner, (Point){rank, analysis_start_point(receive->post_call)}) ||
            !has_passed(run, runner, cause))
            return false;
        size_t depth = runner->depth;
        for (uint32_t i = order->first_need[index]; i < order->first_need[index + 1]; i++)
            if (order->needs[i] != TRACE_NONE && !run->matched[order->needs[i]])
                push_match(runner, order->needs[i]);
        if (runner->depth == depth) {
            run->matched[index] = true;
            run->runners[cause.rank].taken += !receive->flags;
            add_step(run, STEP_MATCH, index);
        }
    }
    return true;
}

static bool await_sources(Ordering *run, Runner *runner, const TraceCollective *part)
{
    const TraceSet *sources = &run->trace->sets[part->sources];
    Entered *entered = &run->entered[part->instance];
    if (!sources->count)
        return true;
    if (entered->sources != part->sources) {
        for (; runner->source < sources->count; runner->source++) {
            int rank = sources->ranks[runner->source];
            const TraceCollective *other = analysis_order_part(run->trace, part->instance, rank);
            if (other &&
                !has_passed(run, runner, (Point){rank, analysis_start_point(other->enter_call)}))
                return false;
        }
        *entered = (Entered){part->sources, 0};
        for (int32_t i = 0; i < sources->count; i++) {
            int rank = sources->ranks[i];
            const TraceCollective *other = analysis_order_part(run->trace, part->instance, rank);
            if (other)
                entered->time = MAX(entered->time, start_time(run, rank, other->enter_call));
        }
    }
    runner->causes = MAX(runner->causes, entered->time);
    return true;
}

static bool await_done(Ordering *run, int rank, TraceDone done)
{
    const Trace *trace = run->trace;
    Runner *runner = &run->runners[rank];
    if (done.kind == DONE_COLLECTIVE)
        return await_sources(run, runner, &trace->collectives[done.index]);
    uint32_t index = analysis_awaited_match(trace, done);
    if (index == TRACE_NONE)
        return true;
    int receiver = done.kind == DONE_SEND ? trace->messages[done.index].receiver : rank;
    if (!make_match(run, runner, receiver, index))
        return false;
    Point cause = analysis_match_cause(trace, receiver, index);
    uint64_t time = done.kind == DONE_SEND
                        ? start_time(run, receiver, trace->receives[index].post_call)
                        : start_time(run, cause.rank, cause.point / 2);
    runner->causes = MAX(runner->causes, time);
    return true;
}

static bool pass_point(Ordering *run, int rank)
{
    const Trace *trace = run->trace;
    const TraceRank *own = &trace->ranks[rank];
    Runner *runner = &run->runners[rank];
    uint32_t index = runner->point / 2;
    TraceCall *call = &own->calls[index];
    bool is_end = runner->point == analysis_end_point(index);
    for (; is_end && runner->done < own->dones.end &&
           analysis_done_call(trace, trace->dones[runner->done]) == index;
         runner->done++, runner->source = 0)
        if (!await_done(run, rank, trace->dones[runner->done]))
            return false;
    while (own->messages.first + runner->sent < own->messages.end &&
           trace->messages[own->messages.first + runner->sent].send_call == index)
        runner->sent++;

    uint64_t measured = MAX(is_end ? call->end : call->start, run->origin) - run->origin;
    runner->time = runner->point ? MAX(measured, MAX(runner->time, runner->causes) + 1) : measured;
    if (is_end)
        call->end = runner->time;
    else
        call->start = runner->time;
    runner->point++;
    add_step(run, STEP_POINTS, 1);
    return true;
}

static void enqueue(Ordering *run, int rank)
{
    Runner *runner = &run->runners[rank];
    Queue *queue = &run->queues[runner->sent - runner->taken > FAR_AHEAD];
    runner->next = NOBODY;
    if (queue->first == NOBODY)
        queue->first = rank;
    else
        run->runners[queue->last].next = rank;
    queue->last = rank;
}

static int dequeue(Ordering *run)
{
    Queue *queue = &run->queues[run->queues[0].first == NOBODY];
    int rank = queue->first;
    if (rank != NOBODY)
        queue->first = run->runners[rank].next;
    return rank;
}

/* Wakes the ranks whose wait for `rank` is over, and `also` regardless. */
static void wake(Ordering *run, int rank, int also)
{
    for (int *link = &run->runners[rank].waiters; *link != NOBODY;) {
        int waiter = *link;
        if (waiter == also || run->runners[waiter].awaited.point < run->runners[rank].point) {
            *link = run->runners[waiter].next;
            enqueue(run, waiter);
        } else {
            link = &run->runners[waiter].next;
        }
    }
}

static bool is_finished(const Ordering *run, int rank)
{
    return run->runners[rank].point == analysis_start_point(run->trace->ranks[rank].call_count);
}

static void take_turn(Ordering *run, int rank)
{
    Runner *runner = &run->runners[rank];
    size_t steps = run->order->step_count;
    bool going = true;
    for (int i = 0; i < TIME_SLICE && going && !is_finished(run, rank); i++)
        going = pass_point(run, rank);
    if (run->order->step_count > steps)
        add_step(run, STEP_RANK, (uint32_t)rank);
    wake(run, rank, NOBODY);
    if (!going) {
        runner->next = run->runners[runner->awaited.rank].waiters;
        run->runners[runner->awaited.rank].waiters = rank;
    } else if (!is_finished(run, rank)) {
        enqueue(run, rank);
    }
}

/* Gives up the wait unless it is a receive's for its own message. */
static bool give_up_wait(Ordering *run, int rank)
{
    Trace *trace = run->trace;
    Runner *runner = &run->runners[rank];
    TraceDone done = trace->dones[runner->done];
    if (done.kind == DONE_COLLECTIVE) {
        trace->collectives[done.index].sources = 0;
    } else if (done.kind == DONE_SEND) {
        trace->messages[done.index].flags &= ~(uint32_t)MESSAGE_SYNCHRONOUS;
    } else if (runner->depth > 1) {
        const uint32_t *first_need = &run->order->first_need[done.index];
        for (uint32_t i = first_need[0]; i < first_need[1]; i++)
            run->order->needs[i] = TRACE_NONE;
    } else {
        return false;
    }
    runner->depth = 0;
    wake(run, runner->awaited.rank, rank);
    return true;
}

/* An erroneous program can get past what MPI promises to wait for, as when its ranks call
 * different collectives. The waits then form a cycle, and one of them must go. */
static bool break_cycle(Ordering *run, int rank)
{
    for (int i = 0; i < run->trace->size; i++)
        rank = run->runners[rank].awaited.rank;
    for (int i = 0; i < run->trace->size; i++, rank = run->runners[rank].awaited.rank)
        if (give_up_wait(run, rank))
            return true;
    return false;
}

static bool run_all(Ordering *run)
{
    const Trace *trace = run->trace;
    for (int unfinished = 0; unfinished < trace->size;) {
        int rank = dequeue(run);
        if (rank != NOBODY)
            take_turn(run, rank);
        else if (is_finished(run, unfinished))
            unfinished++;
        else if (!break_cycle(run, unfinished))
            return false;
    }
    for (int rank = 0; rank < trace->size; rank++) {
        TraceSpan receives = trace->ranks[rank].receives;
        for (uint32_t i = receives.first; i < receives.end; i++)
            if (!run->matched[i] && analysis_has_match(&trace->receives[i]))
                make_match(run, &run->runners[rank], rank, i);
    }
    return true;
}

static void list_parts(const Trace *trace, TraceOrder *order)
{
    uint32_t *first = base_alloc((size_t)trace->instance_count + 1, sizeof *first);
    order->first_part = first;
    order->parts = base_alloc(trace->collective_count, sizeof *order->parts);
    for (uint32_t i = 0; i < trace->collective_count; i++)
        first[trace->collectives[i].instance]++;
    for (uint32_t i = 0; i < trace->instance_count; i++)
        first[i + 1] += first[i];
    for (uint32_t i = trace->collective_count; i-- > 0;)
        order->parts[--first[trace->collectives[i].instance]] = i;
}

const TraceCollective *analysis_order_part(const Trace *trace, uint32_t instance, int rank)
{
    const TraceOrder *order = trace->order;
    TraceSpan own = trace->ranks[rank].collectives;
    uint32_t low = order->first_part[instance];
    for (uint32_t high = order->first_part[instance + 1]; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (order->parts[middle] < own.first)
            low = middle + 1;
        else if (order->parts[middle] >= own.end)
            high = middle;
        else
            return &trace->collectives[order->parts[middle]];
    }
    return NULL;
}

static void mark_unexpected(Trace *trace)
{
    for (uint32_t i = 0; i < trace->message_count; i++) {
        TraceMessage *message = &trace->messages[i];
        const TraceCall *calls = trace->ranks[message->receiver].calls;
        if (message->receive == TRACE_NONE ||
            trace->ranks[message->sender].calls[message->send_call].start <
                calls[trace->receives[message->receive].post_call].start)
            message->flags |= MESSAGE_UNEXPECTED;
    }
}

bool analysis_order_build(Trace *trace)
{
    Ordering run = {.trace = trace,
                    .order = trace->order = base_alloc(1, sizeof *trace->order),
                    .runners = base_alloc((size_t)trace->size, sizeof *run.runners),
                    .matched = analysis_bulk_alloc(trace->receive_count, sizeof *run.matched),
                    .entered = base_alloc(trace->instance_count, sizeof *run.entered),
                    .origin = UINT64_MAX,
                    .queues = {{NOBODY, NOBODY}, {NOBODY, NOBODY}}};
    analysis_precedence_build(trace, run.order);
    list_parts(trace, run.order);
    for (int rank = 0; rank < trace->size; rank++) {
        const TraceRank *own = &trace->ranks[rank];
        run.runners[rank] = (Runner){.done = own->dones.first, .waiters = NOBODY};
        if (own->call_count)
            run.origin = MIN(run.origin, own->calls[0].start);
        enqueue(&run, rank);
    }
    bool ordered = run_all(&run);
    mark_unexpected(trace);
    for (int rank = 0; rank < trace->size; rank++) {
        trace->duration = MAX(trace->duration, run.runners[rank].time);
        free(run.runners[rank].stack);
    }
    free(run.runners);
    analysis_bulk_free(run.matched);
    free(run.entered);
    return ordered;
}
