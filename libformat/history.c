#include "libformat/history.h"

#include <stdio.h>
#include <stdlib.h>

#include "libformat/calls.h"

enum { MAX_COMMS = 1 << 20, MAX_RANGES = 1 << 20, NAME_STEM = 72 };

static const HistoryComm unknown_comm = {.name = "unknown"};

int32_t format_comm_member(const HistoryComm *comm, int32_t index)
{
    for (size_t i = 0; i < comm->range_count && index >= 0; i++) {
        const MemberRange *range = &comm->ranges[i];
        if (index < range->count)
            return (int32_t)(range->first + (int64_t)index * range->stride);
        index -= range->count;
    }
    return PEER_PROC_NULL;
}

int32_t format_comm_peer(const HistoryComm *comm, int32_t peer)
{
    if (peer < 0 || peer >= RANK_LIMIT)
        return peer;
    return format_comm_member(comm, comm->remote_size ? comm->size + peer : peer);
}

const HistoryComm *format_history_comm(const History *history, uint32_t number)
{
    const HistoryComm *comm = base_map_get(&history->comms, number, 0);
    return comm ? comm : &unknown_comm;
}

static void free_comm(HistoryComm *comm)
{
    if (!comm)
        return;
    base_map_clear(&comm->channels);
    free(comm->ranges);
    free(comm);
}

static HistoryComm *add_comm(History *history, uint32_t number, int32_t size)
{
    HistoryComm *comm = base_alloc(1, sizeof *comm);
    comm->size = size;
    comm->serial = ++history->serials;
    MapEntry *entry = base_map_put(&history->comms, number, 0);
    free_comm(entry->pointer);
    entry->pointer = comm;
    history->newest = comm;
    return comm;
}

static void add_range(HistoryComm *comm, MemberRange range)
{
    comm->ranges =
        base_reserve(comm->ranges, &comm->range_capacity, comm->range_count + 1, sizeof range);
    comm->ranges[comm->range_count++] = range;
}

void format_history_open(History *history, const RankFile *file)
{
    *history = (History){.file = file,
                         .cursor = format_cursor_open(file, STREAM_CALLS),
                         .lookahead = format_lookahead_open(file)};
    HistoryComm *world = add_comm(history, COMM_ID_WORLD, file->size);
    snprintf(world->name, sizeof world->name, "world");
    add_range(world, (MemberRange){0, 1, file->size});
    HistoryComm *self = add_comm(history, COMM_ID_SELF, 1);
    snprintf(self->name, sizeof self->name, "self");
    add_range(self, (MemberRange){file->rank, 1, 1});
}

void format_history_open_without_ids(History *history, const RankFile *file)
{
    format_history_open(history, file);
    history->skips_ids = true;
}

static uint64_t hash_text(const char *text)
{
    uint64_t hash = 0;
    for (; *text; text++)
        hash = base_hash(hash, (unsigned char)*text);
    return hash;
}

/* A communicator made from groups has no parent that all its members share. The recorder gives a
 * hash of the members as `bytes`. */
static bool read_comm(History *history, const Event *event)
{
    if (history->comms.count >= MAX_COMMS || (uint32_t)event->peer > RANK_LIMIT ||
        (uint32_t)event->tag > RANK_LIMIT)
        return false;
    char name[sizeof unknown_comm.name];
    const HistoryComm *parent = base_map_get(&history->comms, (uint32_t)event->index, 0);
    if (!parent) {
        uintptr_t made = base_map_put(&history->groups, (uint64_t)event->bytes, 0)->number++;
        snprintf(name, sizeof name, "group-%08x.%u", (unsigned)event->bytes, (unsigned)made + 1);
    } else if (snprintf(name, sizeof name, "%.*s.%u", NAME_STEM, parent->name, parent->creations) >
               NAME_STEM) {
        snprintf(name, sizeof name, "deep-%08x.%u", (unsigned)hash_text(parent->name),
                 parent->creations);
    }
    HistoryComm *comm = add_comm(history, event->comm, event->peer);
    comm->remote_size = event->tag;
    snprintf(comm->name, sizeof comm->name, "%s", name);
    return true;
}

static bool read_members(History *history, const Event *event)
{
    if (event->index < 1 || history->newest->range_count >= MAX_RANGES)
        return false;
    add_range(history->newest, (MemberRange){event->peer, event->tag, event->index});
    return true;
}

static void read_call(History *history, const Event *event)
{
    HistoryComm *comm = base_map_get(&history->comms, event->comm, 0);
    Shape shape = format_call_info(event->call)->shape;
    if (comm && (shape == SHAPE_COLLECTIVE || shape == SHAPE_COMM_CREATE)) {
        comm->collectives++;
        comm->creations += shape == SHAPE_COMM_CREATE;
    }
}

typedef enum { OUTGOING, INCOMING } Direction;

/* The id of the next message in a channel, which `taken` uses up. */
static int64_t channel_next(History *history, const Step *step, Direction direction, int32_t peer,
                            int32_t tag, bool taken)
{
    if (peer < 0 || history->skips_ids)
        return -1;
    HistoryComm *comm = base_map_get(&history->comms, step->event.comm, 0);
    MapEntry *entry = base_map_put(comm ? &comm->channels : &history->stray_channels, direction,
                                   base_pair(peer, tag));
    uintptr_t id = entry->number ? entry->number - 1 : 0;
    entry->number = id + 1 + taken;
    return (int64_t)id;
}

static bool read_post(History *history, Step *step)
{
    const Event *event = &step->event;
    if (history->pending.count >= PENDING_LIMIT)
        return false;
    Match match = step->match = format_lookahead_next(history->lookahead);
    history->unresolved += match.kind == MATCH_UNRESOLVED;
    if (match.kind == MATCH_KNOWN)
        step->message_id = channel_next(history, step, INCOMING, match.peer, match.tag, true);
    else if (match.kind != MATCH_CANCELLED && !format_wildcard_flags(event->peer, event->tag))
        step->message_id = channel_next(history, step, INCOMING, event->peer, event->tag, true);
    Posted *posted = format_pending_post(&history->pending, event->comm, event->peer, event->tag);
    posted->number = step->message_id;
    step->posting = (int64_t)posted->ordinal;
    return true;
}

static bool read_pending(History *history, Step *step)
{
    Posted *posted = format_pending_find(&history->pending, &step->event);
    if (!posted)
        return false;
    step->message_id = posted->number;
    step->posting = (int64_t)posted->ordinal;
    if (format_event_ends_pending(&step->event))
        format_pending_remove(&history->pending, posted);
    else if (step->event.kind != EVENT_UNRESOLVED)
        format_pending_settle(&history->pending, posted);
    return true;
}

static bool read_event(History *history, Step *step)
{
    const Event *event = &step->event;
    if (event->kind == EVENT_RECEIVE || event->kind == EVENT_PEEK ||
        event->kind == EVENT_COMPLETE) {
        step->index = (int32_t)((uint32_t)history->next_index + (uint32_t)event->index);
        history->next_index = event->flags & FLAG_MORE ? (int32_t)((uint32_t)step->index + 1) : 0;
    }
    if (format_event_is_about_pending(event))
        return read_pending(history, step);
    switch (event->kind) {
    case EVENT_CALL:
        read_call(history, event);
        break;
    case EVENT_SEND:
    case EVENT_RECEIVE:
    case EVENT_PROBE:
        step->message_id =
            channel_next(history, step, event->kind == EVENT_SEND ? OUTGOING : INCOMING,
                         event->peer, event->tag, event->kind != EVENT_PROBE);
        break;
    case EVENT_POST:
        return read_post(history, step);
    case EVENT_COMM:
        if (!read_comm(history, event))
            return false;
        step->comm = history->newest;
        break;
    case EVENT_MEMBERS:
        return read_members(history, event);
    case EVENT_THREAD:
        step->thread = history->thread = (uint64_t)event->bytes;
        break;
    default:
        break;
    }
    return true;
}

bool format_history_next(History *history, Step *step)
{
    const Event *event = history->corrupt ? NULL : format_cursor_next(history->cursor);
    if (!event) {
        history->corrupt |= history->cursor->corrupt;
        return false;
    }
    *step = (Step){.event = *event,
                   .position = history->cursor->count - 1,
                   .value = format_event_has_value(event) ? history->cursor->value : 0,
                   .thread = history->thread,
                   .comm = format_history_comm(history, event->comm),
                   .message_id = -1,
                   .posting = -1};
    history->corrupt = !read_event(history, step);
    return !history->corrupt;
}

void format_history_close(History *history)
{
    for (size_t i = 0; i < history->comms.capacity; i++)
        free_comm(history->comms.entries[i].pointer);
    base_map_clear(&history->comms);
    base_map_clear(&history->stray_channels);
    base_map_clear(&history->groups);
    format_pending_clear(&history->pending);
    format_lookahead_close(history->lookahead);
    format_cursor_close(history->cursor);
}
