#include "tools/analysis/trace.h"

#include <stdlib.h>

static void free_items(Trace *trace)
{
    CallColumns *calls = &trace->calls;
    PACKED_FREE(&calls->start, &calls->duration, &calls->site, &calls->position);
    MessageColumns *messages = &trace->messages;
    PACKED_FREE(&messages->bytes, &messages->sender, &messages->receiver, &messages->tag,
                &messages->comm, &messages->send_call, &messages->done_call);
    free(messages->receive);
    free(messages->flags);
    ReceiveColumns *receives = &trace->receives;
    PACKED_FREE(&receives->source, &receives->tag, &receives->comm, &receives->post_call,
                &receives->done_call, &receives->position);
    free(receives->message);
    free(receives->flags);
    CollectiveColumns *parts = &trace->collectives;
    PACKED_FREE(&parts->sent, &parts->received, &parts->comm, &parts->instance, &parts->root,
                &parts->enter_call, &parts->done_call, &parts->sources);
    PACKED_FREE(&trace->dones);
}

static void free_order(TraceOrder *order)
{
    if (!order)
        return;
    PACKED_FREE(&order->steps, &order->matches, &order->first_need, &order->needs);
    free(order->first_part);
    free(order->parts);
    free(order);
}

void analysis_trace_free(Trace *trace)
{
    if (!trace)
        return;
    free_items(trace);
    for (uint32_t i = 0; i < trace->place_count; i++) {
        free(trace->places[i].file);
        free(trace->places[i].function);
        free(trace->places[i].label);
    }
    for (uint32_t i = 0; i < trace->comm_count; i++) {
        free(trace->comms[i].name);
        free(trace->comms[i].members);
    }
    for (uint32_t i = 0; i < trace->set_count; i++)
        free(trace->sets[i].ranks);
    free_order(trace->order);
    base_map_clear(&trace->cancels);
    void *owned[] = {trace->record,     trace->program, trace->failure.text, trace->ranks,
                     trace->places,     trace->sites,   trace->comms,        trace->sets,
                     trace->mismatches, trace};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
}

/* The first index below `count` at which `reached` holds. It must hold from there on. */
static uint32_t first_where(uint32_t count, bool (*reached)(const void *, uint32_t, uint64_t),
                            const void *items, uint64_t value)
{
    uint32_t low = 0;
    while (low < count) {
        uint32_t middle = low + (count - low) / 2;
        if (reached(items, middle, value))
            count = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool receives_pass(const void *ranks, uint32_t rank, uint64_t receive)
{
    return ((const TraceRank *)ranks)[rank].receives.end > receive;
}

typedef struct {
    const Trace *trace;
    int rank;
} RankCalls;

static bool ends_from(const void *items, uint32_t call, uint64_t time)
{
    const RankCalls *calls = items;
    return analysis_call(calls->trace, calls->rank, call).end >= time;
}

static bool starts_after(const void *items, uint32_t call, uint64_t time)
{
    const RankCalls *calls = items;
    return analysis_call(calls->trace, calls->rank, call).start > time;
}

int analysis_receive_rank(const Trace *trace, uint32_t receive)
{
    return (int)first_where((uint32_t)trace->size, receives_pass, trace->ranks, receive);
}

TraceSpan analysis_filter_calls(const Trace *trace, const TraceFilter *filter, int rank)
{
    if ((filter->ranks && !filter->ranks[rank]) || filter->from > filter->until)
        return (TraceSpan){0, 0};
    uint32_t count = trace->ranks[rank].call_count;
    RankCalls calls = {trace, rank};
    return (TraceSpan){first_where(count, ends_from, &calls, filter->from),
                       first_where(count, starts_after, &calls, filter->until)};
}

static bool has_call(const Trace *trace, const TraceFilter *filter, int rank, uint32_t index)
{
    if (index == TRACE_NONE || (filter->ranks && !filter->ranks[rank]))
        return false;
    if (filter->from == 0 && filter->until >= trace->duration)
        return true;
    TraceCall call = analysis_call(trace, rank, index);
    return call.end >= filter->from && call.start <= filter->until;
}

bool analysis_filter_has_arrow(const Trace *trace, const TraceFilter *filter, uint32_t message)
{
    TraceMessage sent = analysis_message(trace, message);
    return sent.receive != TRACE_NONE && has_call(trace, filter, sent.sender, sent.send_call) &&
           has_call(trace, filter, sent.receiver, analysis_receive(trace, sent.receive).done_call);
}
