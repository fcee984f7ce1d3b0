#include "tools/analysis/load.h"

#include <stdlib.h>
#include <string.h>

#include "tools/analysis/grow.h"
#include "tools/analysis/order.h"
#include "tools/analysis/pairing.h"
#include "tools/analysis/tables.h"
#include "tools/util/terminal.h"

/* Only processes outside the job make a communicator larger than the job. */
enum { MAX_OUTSIDERS = 1 << 16 };
static const uint64_t MAX_TIME = UINT64_C(1) << 62;

/* From a rank's own numbers to the trace's. */
typedef struct {
    uint32_t *items;
    size_t count;
} Numbers;

/* Members begin the collectives of one series in the same order. */
typedef struct {
    Numbers instances;
    int rank;     /* the last that took part */
    size_t begun; /* by that rank */
} Series;

struct Loader {
    Trace *trace;
    Places *places;
    unsigned flags;
    bool broken;
    const char *excess;
    Tables tables;
    Map series; /* (communicator, series) to its Series */
    Taken taken;
    size_t call_count;

    int rank;
    Numbers sites, comms, sets;
    uint64_t time, position;
    bool in_call; /* entries have come that no ENTRY_CALL has closed */

    /* The communicator or set whose members are being read. A set has no name. */
    TraceComm group;
    int32_t filled;
};

static bool within(int64_t value, int64_t low, int64_t end)
{
    return value >= low && value < end;
}

static bool translate(const Numbers *numbers, int64_t number, uint32_t *index)
{
    if (!within(number, 0, (int64_t)numbers->count))
        return false;
    *index = numbers->items[number];
    return true;
}

static void begin_rank(Loader *loader, int rank)
{
    Trace *trace = loader->trace;
    loader->rank = rank;
    loader->sites.count = loader->comms.count = loader->sets.count = 0;
    loader->time = loader->position = 0;
    ANALYSIS_APPEND(loader->sets.items, loader->sets.count, 0);
    if (rank < trace->size)
        trace->ranks[rank] = (TraceRank){.first_call = loader->call_count,
                                         .messages.first = trace->message_count,
                                         .receives.first = trace->receive_count,
                                         .collectives.first = trace->collective_count,
                                         .dones.first = trace->done_count};
}

Loader *analysis_load_begin(int size, Places *places, unsigned flags)
{
    Trace *trace = base_alloc(1, sizeof *trace);
    *trace = (Trace){.record = base_alloc(1, 1),
                     .program = base_alloc(1, 1),
                     .size = size,
                     .failure = {OUTCOME_FINISHED, -1, TRACE_NONE, base_alloc(1, 1)},
                     .ranks = base_alloc((size_t)size, sizeof *trace->ranks)};
    Loader *loader = base_alloc(1, sizeof *loader);
    *loader = (Loader){.trace = trace, .places = places, .flags = flags};
    analysis_tables_open(&loader->tables, trace);
    begin_rank(loader, 0);
    return loader;
}

uint32_t analysis_load_place(Loader *loader, const char *module, const char *build_id,
                             uint64_t address)
{
    return analysis_tables_place(&loader->tables,
                                 analysis_places_find(loader->places, module, build_id, address));
}

static bool read_site(Loader *loader, const Entry *entry)
{
    TraceSite site = {.call = (uint16_t)entry->site.call,
                      .flags = (uint16_t)entry->site.flags,
                      .place = analysis_load_place(loader, entry->texts[TEXT_MODULE],
                                                   entry->texts[TEXT_BUILD_ID],
                                                   (uint64_t)entry->site.address),
                      .thread = (uint64_t)entry->site.thread};
    ANALYSIS_APPEND(loader->sites.items, loader->sites.count,
                    analysis_tables_site(&loader->tables, site));
    return within(entry->site.call, 0, CALL_COUNT);
}

static bool open_group(Loader *loader, const char *name, int64_t size, int64_t remote_size)
{
    int64_t limit = (int64_t)loader->trace->size + MAX_OUTSIDERS;
    if (!within(size, 1, limit) || !within(remote_size, 0, limit))
        return false;
    loader->group =
        (TraceComm){name ? base_format("%s", name) : NULL, (int32_t)size, (int32_t)remote_size,
                    base_alloc((size_t)(size + remote_size), sizeof(int32_t))};
    loader->filled = 0;
    return true;
}

static void drop_group(Loader *loader)
{
    free(loader->group.name);
    free(loader->group.members);
    loader->group = (TraceComm){0};
}

static bool read_members(Loader *loader, const Entry *entry)
{
    TraceComm *group = &loader->group;
    int32_t total = group->size + group->remote_size;
    if (!within(entry->members.count, 1, total - loader->filled + 1))
        return false;
    for (int64_t i = 0; i < entry->members.count; i++) {
        int32_t rank = (int32_t)((uint32_t)entry->members.first +
                                 (uint32_t)i * (uint32_t)entry->members.stride);
        int32_t previous = loader->filled ? group->members[loader->filled - 1] : -1;
        if (rank >= loader->trace->size || (!group->name && rank <= previous))
            return false;
        group->members[loader->filled++] = rank;
    }
    if (loader->filled < total)
        return true;
    if (group->name)
        ANALYSIS_APPEND(loader->comms.items, loader->comms.count,
                        analysis_tables_comm(&loader->tables, *group));
    else
        ANALYSIS_APPEND(loader->sets.items, loader->sets.count,
                        analysis_tables_set(&loader->tables, (TraceSet){total, group->members}));
    drop_group(loader);
    return true;
}

static bool has_room(Loader *loader, bool is_full, const char *excess)
{
    if (is_full)
        loader->excess = excess;
    return !is_full;
}

static void append_flags(uint8_t **flags, uint32_t index, uint8_t value)
{
    ANALYSIS_APPEND(*flags, index, value);
}

static bool read_send(Loader *loader, uint32_t call, const Entry *entry)
{
    Trace *trace = loader->trace;
    int32_t tag = (int32_t)entry->send.tag;
    uint32_t comm;
    if (!translate(&loader->comms, entry->send.comm, &comm) ||
        !within(entry->send.receiver, 0, trace->size) || tag < 0 ||
        !has_room(loader, trace->message_count == TRACE_MAX_ITEMS, "2^30 or more messages"))
        return false;
    MessageColumns *columns = &trace->messages;
    uint32_t index = trace->message_count++;
    analysis_packed_set(&columns->bytes, index, entry->send.bytes);
    analysis_packed_set(&columns->sender, index, loader->rank);
    analysis_packed_set(&columns->receiver, index, entry->send.receiver);
    analysis_packed_set(&columns->tag, index, tag);
    analysis_packed_set(&columns->comm, index, comm);
    analysis_packed_set(&columns->send_call, index, call);
    analysis_packed_reach(&columns->done_call, index);
    append_flags(&columns->flags, index, entry->send.synchronous ? MESSAGE_SYNCHRONOUS : 0);
    return true;
}

static bool read_receive(Loader *loader, uint32_t call, const Entry *entry)
{
    Trace *trace = loader->trace;
    uint32_t comm;
    if (!translate(&loader->comms, entry->receive.comm, &comm) ||
        !within(entry->receive.source, WILDCARD, trace->size) ||
        !within(entry->receive.sender, WILDCARD, trace->size) ||
        !has_room(loader, trace->receive_count == TRACE_MAX_ITEMS, "2^30 or more receives"))
        return false;
    ReceiveColumns *columns = &trace->receives;
    uint32_t index = trace->receive_count++;
    analysis_packed_set(&columns->source, index, entry->receive.source);
    analysis_packed_set(&columns->tag, index, entry->receive.tag);
    analysis_packed_set(&columns->comm, index, comm);
    analysis_packed_set(&columns->post_call, index, call);
    analysis_packed_reach(&columns->done_call, index);
    analysis_packed_set(&columns->position, index,
                        (uint32_t)(loader->position + (uint64_t)entry->receive.event));
    append_flags(&columns->flags, index,
                 entry->receive.flags & (RECEIVE_PROBE | RECEIVE_CANCELLED));
    analysis_packed_set(&loader->taken.sender, index, entry->receive.sender);
    analysis_packed_set(&loader->taken.tag, index, entry->receive.sent_tag);
    analysis_packed_set(&loader->taken.room, index, entry->receive.room);
    analysis_packed_reach(&loader->taken.bytes, index);
    return true;
}

static uint32_t next_instance(Loader *loader, uint32_t comm, uint32_t number)
{
    MapEntry *entry = base_map_put(&loader->series, comm, number);
    if (!entry->pointer)
        entry->pointer = base_alloc(1, sizeof(Series));
    Series *series = entry->pointer;
    if (series->rank != loader->rank)
        *series = (Series){series->instances, loader->rank, 0};
    if (series->begun == series->instances.count)
        ANALYSIS_APPEND(series->instances.items, series->instances.count,
                        loader->trace->instance_count++);
    return series->instances.items[series->begun++];
}

static void forget_series(Map *all)
{
    for (size_t i = 0; i < all->capacity; i++) {
        Series *series = all->entries[i].pointer;
        if (series)
            free(series->instances.items);
        free(series);
    }
    base_map_clear(all);
}

static bool read_collective(Loader *loader, uint32_t call, const Entry *entry)
{
    Trace *trace = loader->trace;
    int32_t root = (int32_t)entry->collective.root;
    uint32_t comm;
    uint32_t sources;
    if (!translate(&loader->comms, entry->collective.comm, &comm) ||
        !translate(&loader->sets, entry->collective.sources, &sources) || root >= trace->size ||
        !has_room(loader, trace->collective_count == TRACE_MAX_ITEMS,
                  "2^30 or more collective calls"))
        return false;
    CollectiveColumns *columns = &trace->collectives;
    uint32_t index = trace->collective_count++;
    analysis_packed_set(&columns->sent, index, entry->collective.sent);
    analysis_packed_set(&columns->received, index, entry->collective.received);
    analysis_packed_set(&columns->comm, index, comm);
    analysis_packed_set(&columns->instance, index,
                        next_instance(loader, comm, (uint32_t)entry->collective.series));
    analysis_packed_set(&columns->root, index, root);
    analysis_packed_set(&columns->enter_call, index, call);
    analysis_packed_reach(&columns->done_call, index);
    analysis_packed_set(&columns->sources, index, sources);
    return true;
}

static bool count_back(uint32_t first, uint32_t end, int64_t back, uint32_t *index)
{
    *index = end - 1 - (uint32_t)back;
    return within(back, 0, end - first);
}

static bool read_done(Loader *loader, const TraceRank *own, const Entry *entry)
{
    Trace *trace = loader->trace;
    int64_t kind = entry->done.kind;
    int64_t back = entry->done.back;
    uint32_t index;
    Packed *done_calls;
    if (kind == DONE_SEND && count_back(own->messages.first, trace->message_count, back, &index)) {
        done_calls = &trace->messages.done_call;
    } else if (kind == DONE_RECEIVE &&
               count_back(own->receives.first, trace->receive_count, back, &index)) {
        done_calls = &trace->receives.done_call;
        analysis_packed_set(&loader->taken.bytes, index, entry->done.bytes);
    } else if (kind == DONE_COLLECTIVE &&
               count_back(own->collectives.first, trace->collective_count, back, &index)) {
        done_calls = &trace->collectives.done_call;
    } else {
        return false;
    }
    if (analysis_packed_get_index(done_calls, index) != TRACE_NONE)
        return false;
    analysis_packed_set(done_calls, index, own->call_count);
    analysis_packed_set(&trace->dones, trace->done_count++, index << TRACE_KIND_BITS | kind);
    return true;
}

static bool read_cancel(Loader *loader, const TraceRank *own, const Entry *entry)
{
    Trace *trace = loader->trace;
    uint32_t index;
    if (!count_back(own->receives.first, trace->receive_count, entry->cancel.back, &index))
        return false;
    if (analysis_receive(trace, index).done_call == TRACE_NONE &&
        !base_map_get(&trace->cancels, index, 0))
        base_map_put(&trace->cancels, index, 0)->number = own->call_count + 1;
    return true;
}

static bool read_call(Loader *loader, TraceRank *own, const Entry *entry)
{
    uint64_t start = loader->time + (uint64_t)entry->call.gap;
    loader->time = start + (uint64_t)entry->call.duration;
    uint32_t site;
    if (!translate(&loader->sites, entry->call.site, &site) || start >= MAX_TIME ||
        loader->time >= MAX_TIME ||
        !has_room(loader, own->call_count == TRACE_MAX_ITEMS, "2^30 or more calls on one rank"))
        return false;
    CallColumns *columns = &loader->trace->calls;
    size_t index = loader->call_count++;
    analysis_packed_set(&columns->start, index, (int64_t)start);
    analysis_packed_set(&columns->duration, index, entry->call.duration);
    analysis_packed_set(&columns->site, index, site);
    if (loader->flags & TRACE_POSITIONS)
        analysis_packed_set(&columns->position, index, (int64_t)loader->position);
    own->call_count++;
    loader->position += (uint32_t)entry->call.events;
    loader->in_call = false;
    return has_room(loader, loader->position >= TRACE_NONE, "2^32 - 1 or more events on one rank");
}

/* An operation that never completes would leave its block open. */
static void settle_completions(Loader *loader, const TraceRank *own)
{
    Trace *trace = loader->trace;
    analysis_packed_settle(&trace->messages.done_call, own->messages.first, own->messages.end);
    analysis_packed_settle(&trace->receives.done_call, own->receives.first, own->receives.end);
    analysis_packed_settle(&loader->taken.bytes, own->receives.first, own->receives.end);
    analysis_packed_settle(&trace->collectives.done_call, own->collectives.first,
                           own->collectives.end);
}

static bool read_end(Loader *loader, TraceRank *own, const Entry *entry)
{
    const Trace *trace = loader->trace;
    own->unfinished = entry->end.unfinished && own->call_count;
    own->messages.end = trace->message_count;
    own->receives.end = trace->receive_count;
    own->collectives.end = trace->collective_count;
    own->dones.end = trace->done_count;
    own->event_count = (uint32_t)loader->position;
    if (loader->in_call)
        return false;
    settle_completions(loader, own);
    begin_rank(loader, loader->rank + 1);
    return true;
}

static bool read_entry(Loader *loader, const Entry *entry)
{
    if (loader->rank == loader->trace->size ||
        (entry->kind == ENTRY_MEMBERS) != (loader->group.members != NULL))
        return false;
    TraceRank *own = &loader->trace->ranks[loader->rank];
    loader->in_call |= entry->kind >= ENTRY_SEND;
    switch (entry->kind) {
    case ENTRY_END:
        return read_end(loader, own, entry);
    case ENTRY_SITE:
        return read_site(loader, entry);
    case ENTRY_COMM:
        return open_group(loader, entry->texts[TEXT_NAME], entry->comm.size,
                          entry->comm.remote_size);
    case ENTRY_SET:
        return open_group(loader, NULL, entry->set.size, 0);
    case ENTRY_MEMBERS:
        return read_members(loader, entry);
    case ENTRY_SEND:
        return read_send(loader, own->call_count, entry);
    case ENTRY_RECEIVE:
        return read_receive(loader, own->call_count, entry);
    case ENTRY_COLLECTIVE:
        return read_collective(loader, own->call_count, entry);
    case ENTRY_DONE:
        return read_done(loader, own, entry);
    case ENTRY_CANCEL:
        return read_cancel(loader, own, entry);
    case ENTRY_CALL:
        return read_call(loader, own, entry);
    default:
        return false;
    }
}

bool analysis_load_entry(Loader *loader, const Entry *entry)
{
    loader->broken = loader->broken || !read_entry(loader, entry);
    return !loader->broken;
}

bool analysis_load_folder(Loader *loader, const char *folder, const char *run)
{
    int size = loader->trace->size;
    for (int rank = 0; rank < size && !loader->broken; rank++) {
        if (!(loader->flags & TRACE_QUIET))
            tool_progress("reading the trace", (uint64_t)rank, (uint64_t)size);
        char *path = base_format(TRACE_RANK_FORMAT, folder, rank);
        EntryReader reader;
        Entry entry;
        bool good = format_entries_open(&reader, path) &&
                    format_meta_number(&reader.meta, "rank", -1) == rank &&
                    strcmp(format_meta_get(&reader.meta, "run", ""), run) == 0;
        while (good && loader->rank == rank)
            good = format_entries_read(&reader, &entry) && read_entry(loader, &entry);
        loader->broken = !good;
        format_entries_close(&reader);
        free(path);
    }
    tool_progress_end();
    return !loader->broken;
}

const char *analysis_load_excess(const Loader *loader)
{
    return loader->excess;
}

Trace *analysis_load_end(Loader *loader)
{
    Trace *trace = loader->trace;
    bool good = !loader->broken && loader->rank == trace->size;
    analysis_tables_close(&loader->tables);
    forget_series(&loader->series);
    drop_group(loader);
    free(loader->sites.items);
    free(loader->comms.items);
    free(loader->sets.items);
    Taken *taken = &loader->taken;
    if (good)
        analysis_pairing_run(trace, taken);
    PACKED_FREE(&taken->sender, &taken->tag, &taken->room, &taken->bytes);
    free(loader);
    if (good && analysis_order_build(trace))
        return trace;
    analysis_trace_free(trace);
    return NULL;
}
