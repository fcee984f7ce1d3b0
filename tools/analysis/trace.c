#include "tools/analysis/trace.h"

#include <stdlib.h>

#include "tools/analysis/bulk.h"

static void free_order(TraceOrder *order)
{
    if (!order)
        return;
    analysis_bulk_free(order->steps);
    analysis_bulk_free(order->first_need);
    analysis_bulk_free(order->needs);
    free(order->first_part);
    free(order->parts);
    free(order);
}

void analysis_trace_free(Trace *trace)
{
    if (!trace)
        return;
    for (int rank = 0; rank < trace->size; rank++) {
        analysis_bulk_free(trace->ranks[rank].calls);
        analysis_bulk_free(trace->ranks[rank].positions);
    }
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
    void *bulk[] = {trace->messages, trace->receives, trace->collectives, trace->dones};
    for (size_t i = 0; i < COUNT_OF(bulk); i++)
        analysis_bulk_free(bulk[i]);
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

static bool ends_from(const void *calls, uint32_t call, uint64_t time)
{
    return ((const TraceCall *)calls)[call].end >= time;
}

static bool starts_after(const void *calls, uint32_t call, uint64_t time)
{
    return ((const TraceCall *)calls)[call].start > time;
}

int analysis_receive_rank(const Trace *trace, uint32_t receive)
{
    return (int)first_where((uint32_t)trace->size, receives_pass, trace->ranks, receive);
}

TraceSpan analysis_filter_calls(const Trace *trace, const TraceFilter *filter, int rank)
{
    if ((filter->ranks && !filter->ranks[rank]) || filter->from > filter->until)
        return (TraceSpan){0, 0};
    const TraceRank *own = &trace->ranks[rank];
    return (TraceSpan){first_where(own->call_count, ends_from, own->calls, filter->from),
                       first_where(own->call_count, starts_after, own->calls, filter->until)};
}

static bool has_call(const Trace *trace, const TraceFilter *filter, int rank, uint32_t index)
{
    if (index == TRACE_NONE || (filter->ranks && !filter->ranks[rank]))
        return false;
    const TraceCall *call = &trace->ranks[rank].calls[index];
    return call->end >= filter->from && call->start <= filter->until;
}

bool analysis_filter_has_arrow(const Trace *trace, const TraceFilter *filter, uint32_t message)
{
    const TraceMessage *sent = &trace->messages[message];
    return sent->receive != TRACE_NONE && has_call(trace, filter, sent->sender, sent->send_call) &&
           has_call(trace, filter, sent->receiver, trace->receives[sent->receive].done_call);
}
