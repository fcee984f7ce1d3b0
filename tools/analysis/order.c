/* The order comes from running the trace again: a rank goes on until it needs a point that another
 * has not passed, and waits for it. */
#include "tools/analysis/order.h"

#include <stdlib.h>
#include <sys/param.h>

#include "tools/analysis/precedence.h"

/* The race analysis holds a vector for each message in flight in this order. So ranks take short
 * turns, and one that is far ahead of its receivers runs only when no other can. */
enum { TIME_SLICE = 256, FAR_AHEAD = 1024, NOBODY = -1 };

typedef struct {
    uint32_t point; /* the next to pass */
    uint32_t done;  /* the next completion */
    uint32_t sent, taken;
    uint32_t done_call, send_call; /* of the next completion and send, or TRACE_NONE */
    uint64_t measured_end;         /* of the call that it is in */
    uint64_t time;                 /* of the last point */
    uint64_t causes;               /* the latest time among the next point's causes so far */
    int32_t source;                /* how many of a collective's sources have been seen to enter */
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
    uint32_t points; /* passed since the last step */
    Queue queues[2]; /* the second is for those far ahead */
} Ordering;

static void add_step(TraceOrder *order, unsigned kind, uint32_t value)
{
    analysis_packed_set(&order->steps, order->step_count++, value << TRACE_KIND_BITS | kind);
}

static void add_points(Ordering *run)
{
    if (run->points)
        add_step(run->order, STEP_POINTS, run->points);
    run->points = 0;
}

static void add_match(Ordering *run, uint32_t receive)
{
    add_points(run);
    add_step(run->order, STEP_MATCH, 0);
    analysis_packed_set(&run->order->matches, run->order->match_count++, receive);
    run->matched[receive] = true;
}

static bool has_passed(Ordering *run, Runner *runner, Point point)
{
    runner->awaited = point;
    return run->runners[point.rank].point > point.point;
}

HOT uint64_t start_time(const Ordering *run, int rank, uint32_t call)
{
    return analysis_call(run->trace, rank, call).start;
}

static void push_match(Runner *runner, uint32_t receive)
{
    runner->stack =
        base_reserve(runner->stack, &runner->capacity, runner->depth + 1, sizeof *runner->stack);
    runner->stack[runner->depth++] = receive;
}

/* The times of a match's posting and cause have been adjusted by when it is made. */
HOT void mark_unexpected(Ordering *run, int rank, TraceReceive receive, Point cause)
{
    if (receive.message != TRACE_NONE && !(receive.flags & RECEIVE_PROBE) &&
        start_time(run, cause.rank, cause.point / 2) < start_time(run, rank, receive.post_call))
        run->trace->messages.flags[receive.message] |= MESSAGE_UNEXPECTED;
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
        TraceReceive receive = analysis_receive(run->trace, index);
        Point cause = analysis_match_cause(run->trace, rank, index);
        if (!has_passed(run, runner, (Point){rank, analysis_start_point(receive.post_call)}) ||
            !has_passed(run, runner, cause))
            return false;
        size_t depth = runner->depth;
        TraceSpan needs = analysis_order_needs(order, index);
        for (uint32_t i = needs.first; i < needs.end; i++) {
            uint32_t need = analysis_order_need(order, i);
            if (need != TRACE_NONE && !run->matched[need])
                push_match(runner, need);
        }
        if (runner->depth == depth) {
            run->runners[cause.rank].taken += !(receive.flags & ~RECEIVE_OVERLAPS);
            mark_unexpected(run, rank, receive, cause);
            add_match(run, index);
        }
    }
    return true;
}

static bool await_sources(Ordering *run, Runner *runner, uint32_t index)
{
    TraceCollective part = analysis_collective(run->trace, index);
    const TraceSet *sources = &run->trace->sets[part.sources];
    Entered *entered = &run->entered[part.instance];
    if (!sources->count)
        return true;
    if (entered->sources != part.sources) {
        for (; runner->source < sources->count; runner->source++) {
            int rank = sources->ranks[runner->source];
            uint32_t entry = analysis_order_entry(run->trace, part.instance, rank);
            if (entry != TRACE_NONE &&
                !has_passed(run, runner, (Point){rank, analysis_start_point(entry)}))
                return false;
        }
        *entered = (Entered){part.sources, 0};
        for (int32_t i = 0; i < sources->count; i++) {
            int rank = sources->ranks[i];
            uint32_t entry = analysis_order_entry(run->trace, part.instance, rank);
            if (entry != TRACE_NONE)
                entered->time = MAX(entered->time, start_time(run, rank, entry));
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
        return await_sources(run, runner, done.index);
    uint32_t index = analysis_awaited_match(trace, done);
    if (index == TRACE_NONE)
        return true;
    int receiver = done.kind == DONE_SEND ? analysis_message(trace, done.index).receiver : rank;
    if (!make_match(run, runner, receiver, index))
        return false;
    Point cause = analysis_match_cause(trace, receiver, index);
    uint64_t time = done.kind == DONE_SEND
                        ? start_time(run, receiver, analysis_receive(trace, index).post_call)
                        : start_time(run, cause.rank, cause.point / 2);
    runner->causes = MAX(runner->causes, time);
    return true;
}

HOT void look_for_done(const Trace *trace, const TraceRank *own, Runner *runner)
{
    runner->source = 0;
    runner->done_call = runner->done < own->dones.end
                            ? analysis_done_call(trace, analysis_done(trace, runner->done))
                            : TRACE_NONE;
}

static void look_for_send(const Trace *trace, const TraceRank *own, Runner *runner)
{
    uint32_t next = own->messages.first + runner->sent;
    runner->send_call =
        next < own->messages.end ? analysis_message(trace, next).send_call : TRACE_NONE;
}

/* The time of the rank's next point. */
static uint64_t adjust_time(const Ordering *run, Runner *runner, uint64_t measured)
{
    uint64_t time = MAX(measured, run->origin) - run->origin;
    runner->time = runner->point ? MAX(time, MAX(runner->time, runner->causes) + 1) : time;
    return runner->time;
}

static void pass_start(Ordering *run, int rank, uint32_t call)
{
    Trace *trace = run->trace;
    const TraceRank *own = &trace->ranks[rank];
    Runner *runner = &run->runners[rank];
    for (; runner->send_call == call; look_for_send(trace, own, runner))
        runner->sent++;
    TraceCall measured = analysis_call(trace, rank, call);
    runner->measured_end = measured.end;
    analysis_packed_set(&trace->calls.start, own->first_call + call,
                        (int64_t)adjust_time(run, runner, measured.start));
}

static bool pass_end(Ordering *run, int rank, uint32_t call)
{
    Trace *trace = run->trace;
    const TraceRank *own = &trace->ranks[rank];
    Runner *runner = &run->runners[rank];
    for (; runner->done_call == call; look_for_done(trace, own, runner)) {
        if (!await_done(run, rank, analysis_done(trace, runner->done)))
            return false;
        runner->done++;
    }
    uint64_t start = runner->time;
    analysis_packed_set(&trace->calls.duration, own->first_call + call,
                        (int64_t)(adjust_time(run, runner, runner->measured_end) - start));
    return true;
}

static bool pass_point(Ordering *run, int rank)
{
    Runner *runner = &run->runners[rank];
    uint32_t call = runner->point / 2;
    if (runner->point == analysis_start_point(call))
        pass_start(run, rank, call);
    else if (!pass_end(run, rank, call))
        return false;
    runner->point++;
    run->points++;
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
    add_points(run);
    if (run->order->step_count > steps)
        add_step(run->order, STEP_RANK, (uint32_t)rank);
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
    TraceDone done = analysis_done(trace, runner->done);
    if (done.kind == DONE_COLLECTIVE) {
        analysis_packed_set(&trace->collectives.sources, done.index, 0);
    } else if (done.kind == DONE_SEND) {
        trace->messages.flags[done.index] &= (uint8_t)~MESSAGE_SYNCHRONOUS;
    } else if (runner->depth > 1) {
        TraceSpan needs = analysis_order_needs(run->order, done.index);
        for (uint32_t i = needs.first; i < needs.end; i++)
            analysis_packed_set(&run->order->needs, i, -1);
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
            if (!run->matched[i] && analysis_has_match(analysis_receive(trace, i)))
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
        first[analysis_collective(trace, i).instance]++;
    for (uint32_t i = 0; i < trace->instance_count; i++)
        first[i + 1] += first[i];
    for (uint32_t i = trace->collective_count; i-- > 0;)
        order->parts[--first[analysis_collective(trace, i).instance]] = i;
}

uint32_t analysis_order_entry(const Trace *trace, uint32_t instance, int rank)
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
            return analysis_collective(trace, order->parts[middle]).enter_call;
    }
    return TRACE_NONE;
}

static void mark_unreceived(Trace *trace)
{
    for (uint32_t i = 0; i < trace->message_count; i++)
        if (trace->messages.receive[i] == TRACE_NONE)
            trace->messages.flags[i] |= MESSAGE_UNEXPECTED;
}

bool analysis_order_build(Trace *trace)
{
    Ordering run = {.trace = trace,
                    .order = trace->order = base_alloc(1, sizeof *trace->order),
                    .runners = base_alloc((size_t)trace->size, sizeof *run.runners),
                    .matched = base_alloc(trace->receive_count, sizeof *run.matched),
                    .entered = base_alloc(trace->instance_count, sizeof *run.entered),
                    .origin = UINT64_MAX,
                    .queues = {{NOBODY, NOBODY}, {NOBODY, NOBODY}}};
    analysis_precedence_build(trace, run.order);
    list_parts(trace, run.order);
    for (int rank = 0; rank < trace->size; rank++) {
        const TraceRank *own = &trace->ranks[rank];
        run.runners[rank] = (Runner){.done = own->dones.first, .waiters = NOBODY};
        look_for_done(trace, own, &run.runners[rank]);
        look_for_send(trace, own, &run.runners[rank]);
        if (own->call_count)
            run.origin = MIN(run.origin, analysis_call(trace, rank, 0).start);
        enqueue(&run, rank);
    }
    bool ordered = run_all(&run);
    analysis_packed_settle(&trace->calls.start, 0, SIZE_MAX);
    analysis_packed_settle(&trace->calls.duration, 0, SIZE_MAX);
    mark_unreceived(trace);
    for (int rank = 0; rank < trace->size; rank++) {
        trace->duration = MAX(trace->duration, run.runners[rank].time);
        free(run.runners[rank].stack);
    }
    free(run.runners);
    free(run.matched);
    free(run.entered);
    return ordered;
}
