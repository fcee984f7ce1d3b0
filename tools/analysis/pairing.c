#include "tools/analysis/pairing.h"

#include <stdlib.h>

#include "tools/analysis/tables.h"

/* Until a message is paired, its `receive` links it to the next in whichever list it is in. */

/* For each rank, the list of messages to it, latest first. */
static uint32_t *list_by_receiver(Trace *trace)
{
    uint32_t *heads = base_alloc((size_t)trace->size, sizeof *heads);
    for (int rank = 0; rank < trace->size; rank++)
        heads[rank] = TRACE_NONE;
    for (uint32_t i = 0; i < trace->message_count; i++) {
        TraceMessage *message = &trace->messages[i];
        message->receive = heads[message->receiver];
        heads[message->receiver] = i;
    }
    return heads;
}

/* A map's numbers are never 0, and TRACE_NONE ends a list. */
static uintptr_t stored(uint32_t head)
{
    return (uintptr_t)head + 1;
}

static uint32_t head_of(const MapEntry *channel)
{
    return (uint32_t)(channel->number - 1);
}

/* Sorts one rank's list into a list for each channel, earliest first. */
static void list_by_channel(Trace *trace, uint32_t head, Map *channels)
{
    while (head != TRACE_NONE) {
        TraceMessage *message = &trace->messages[head];
        uint32_t next = message->receive;
        MapEntry *channel =
            base_map_put(channels, message->comm, base_pair(message->sender, message->tag));
        message->receive = head_of(channel);
        channel->number = stored(head);
        head = next;
    }
}

static void compare_sizes(Trace *trace, TraceMessage *message, const Taken *taken)
{
    if (message->bytes < 0)
        return;
    if ((taken->room >= 0 && taken->room < message->bytes) ||
        (taken->bytes >= 0 && taken->bytes != message->bytes))
        ANALYSIS_APPEND(trace->mismatches, trace->mismatch_count,
                        (TraceMismatch){message->receive, taken->bytes, taken->room});
    else if (taken->room > message->bytes)
        message->flags |= MESSAGE_SHORT;
}

static void pair(Trace *trace, Map *channels, uint32_t index, const Taken *taken)
{
    TraceReceive *receive = &trace->receives[index];
    if (taken->sender < 0 || receive->flags & RECEIVE_CANCELLED)
        return;
    uint64_t key = base_pair(taken->sender, taken->tag);
    MapEntry *channel = channels->count ? base_map_probe(channels, receive->comm, key) : NULL;
    receive->message = channel ? head_of(channel) : TRACE_NONE;
    if (receive->message == TRACE_NONE) {
        receive->flags |= receive->done_call == TRACE_NONE ? 0 : RECEIVE_ORPHAN;
    } else if (!(receive->flags & RECEIVE_PROBE)) {
        TraceMessage *message = &trace->messages[receive->message];
        channel->number = stored(message->receive);
        message->receive = index;
        compare_sizes(trace, message, taken);
    }
}

static void unlink_leftovers(Trace *trace, const Map *channels)
{
    for (size_t i = 0; i < channels->capacity; i++) {
        for (uint32_t at = head_of(&channels->entries[i]); at != TRACE_NONE;) {
            TraceMessage *message = &trace->messages[at];
            at = message->receive;
            message->receive = TRACE_NONE;
        }
    }
}

void analysis_pairing_run(Trace *trace, const Taken *taken)
{
    uint32_t *heads = list_by_receiver(trace);
    for (int rank = 0; rank < trace->size; rank++) {
        Map channels = {0};
        list_by_channel(trace, heads[rank], &channels);
        TraceSpan receives = trace->ranks[rank].receives;
        for (uint32_t i = receives.first; i < receives.end; i++)
            pair(trace, &channels, i, &taken[i]);
        unlink_leftovers(trace, &channels);
        base_map_clear(&channels);
    }
    free(heads);
}
