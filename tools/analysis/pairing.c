#include "tools/analysis/pairing.h"

#include <stdlib.h>

#include "tools/analysis/grow.h"

/* Until a message is paired, its `receive` links it to the next in whichever list it is in. */

/* For each rank, the list of messages to it, latest first. */
static uint32_t *list_by_receiver(Trace *trace)
{
    uint32_t *heads = base_alloc((size_t)trace->size, sizeof *heads);
    for (int rank = 0; rank < trace->size; rank++)
        heads[rank] = TRACE_NONE;
    for (uint32_t i = 0; i < trace->message_count; i++) {
        uint32_t *head = &heads[analysis_message(trace, i).receiver];
        trace->messages.receive[i] = *head;
        *head = i;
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
        TraceMessage message = analysis_message(trace, head);
        MapEntry *channel =
            base_map_put(channels, message.comm, base_pair(message.sender, message.tag));
        trace->messages.receive[head] = head_of(channel);
        channel->number = stored(head);
        head = message.receive;
    }
}

static void compare_sizes(Trace *trace, uint32_t message, uint32_t receive, const Taken *taken)
{
    int64_t sent = analysis_message(trace, message).bytes;
    int64_t room = analysis_packed_get(&taken->room, receive);
    int64_t received = analysis_packed_get(&taken->bytes, receive);
    if (sent < 0)
        return;
    if ((room >= 0 && room < sent) || (received >= 0 && received != sent))
        ANALYSIS_APPEND(trace->mismatches, trace->mismatch_count,
                        (TraceMismatch){receive, received, room});
    else if (room > sent)
        trace->messages.flags[message] |= MESSAGE_SHORT;
}

static void pair(Trace *trace, Map *channels, uint32_t index, const Taken *taken)
{
    TraceReceive receive = analysis_receive(trace, index);
    int32_t sender = (int32_t)analysis_packed_get(&taken->sender, index);
    if (sender < 0 || receive.flags & RECEIVE_CANCELLED)
        return;
    uint64_t key = base_pair(sender, (int32_t)analysis_packed_get(&taken->tag, index));
    MapEntry *channel = channels->count ? base_map_probe(channels, receive.comm, key) : NULL;
    uint32_t message = channel ? head_of(channel) : TRACE_NONE;
    if (message == TRACE_NONE) {
        trace->receives.flags[index] |= receive.done_call == TRACE_NONE ? 0 : RECEIVE_ORPHAN;
    } else if (!(receive.flags & RECEIVE_PROBE)) {
        channel->number = stored(trace->messages.receive[message]);
        trace->messages.receive[message] = index;
        compare_sizes(trace, message, index, taken);
    }
    trace->receives.message[index] = message;
}

static void unlink_leftovers(Trace *trace, const Map *channels)
{
    for (size_t i = 0; i < channels->capacity; i++) {
        for (uint32_t at = head_of(&channels->entries[i]); at != TRACE_NONE;) {
            uint32_t *link = &trace->messages.receive[at];
            at = *link;
            *link = TRACE_NONE;
        }
    }
}

void analysis_pairing_run(Trace *trace, const Taken *taken)
{
    trace->messages.receive = base_alloc(trace->message_count, sizeof(uint32_t));
    trace->receives.message = base_alloc(trace->receive_count, sizeof(uint32_t));
    for (uint32_t i = 0; i < trace->receive_count; i++)
        trace->receives.message[i] = TRACE_NONE;
    uint32_t *heads = list_by_receiver(trace);
    for (int rank = 0; rank < trace->size; rank++) {
        Map channels = {0};
        list_by_channel(trace, heads[rank], &channels);
        TraceSpan receives = trace->ranks[rank].receives;
        for (uint32_t i = receives.first; i < receives.end; i++)
            pair(trace, &channels, i, taken);
        unlink_leftovers(trace, &channels);
        base_map_clear(&channels);
    }
    free(heads);
}
