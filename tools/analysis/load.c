#include "tools/analysis/load.h"

#include <stdlib.h>
#include <string.h>

#include "tools/analysis/bulk.h"
#include "tools/analysis/order.h"
#include "tools/analysis/pairing.h"
#include "tools/analysis/tables.h"
#include "tools/util/terminal.h"

/* Indices take 30 bits. Only processes outside the job make a communicator larger than the job. */
enum { MAX_ITEMS = (1 << 30) - 1, MAX_OUTSIDERS = 1 << 16 };
static const uint64_t MAX_TIME = UINT64_C(1) << 62;

/* From a rank's own numbers to the trace's. */
typedef struct {
    uint32_t *items;
    size_t count;
} Numbers;

struct Loader {
    Trace *trace;
    Places *places;
    unsigned flags;
    bool broken;
    Tables tables;
    Map instances;
    Taken *taken; /* for each receive */

    int rank;
    Numbers sites, comms, sets;
    Map ordinals; /* how many collectives of each series the rank has begun */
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
    base_map_clear(&loader->ordinals);
    ANALYSIS_APPEND(loader->sets.items, loader->sets.count, 0);
    if (rank < trace->size)
        trace->ranks[rank] = (TraceRank){.messages.first = trace->message_count,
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

static bool read_send(Loader *loader, uint32_t call, const Entry *entry)
{
    Trace *trace = loader->trace;
    TraceMessage message = {.bytes = entry->send.bytes,
                            .sender = loader->rank,
                            .receiver = (int32_t)entry->send.receiver,
                            .tag = (int32_t)entry->send.tag,
                            .send_call = call,
                            .done_call = TRACE_NONE,
                            .receive = TRACE_NONE,
                            .flags = entry->send.synchronous ? MESSAGE_SYNCHRONOUS : 0};
    return translate(&loader->comms, entry->send.comm, &message.comm) &&
           within(entry->send.receiver, 0, trace->size) && message.tag >= 0 &&
           BULK_APPEND(trace->messages, trace->message_count, message) < MAX_ITEMS;
}

static bool read_receive(Loader *loader, uint32_t call, const Entry *entry)
{
    Trace *trace = loader->trace;
    TraceReceive receive = {.source = (int32_t)entry->receive.source,
                            .tag = (int32_t)entry->receive.tag,
                            .post_call = call,
                            .done_call = TRACE_NONE,
                            .message = TRACE_NONE,
                            .position =
                                (uint32_t)(loader->position + (uint64_t)entry->receive.event),
                            .flags = entry->receive.flags & (RECEIVE_PROBE | RECEIVE_CANCELLED)};
    loader->taken = analysis_bulk_grow(loader->taken, trace->receive_count, sizeof *loader->taken);
    loader->taken[trace->receive_count] = (Taken){
        (int32_t)entry->receive.sender, (int32_t)entry->receive.sent_tag, entry->receive.room, -1};
    return translate(&loader->comms, entry->receive.comm, &receive.comm) &&
           within(entry->receive.source, WILDCARD, trace->size) &&
           within(entry->receive.sender, WILDCARD, trace->size) &&
           BULK_APPEND(trace->receives, trace->receive_count, receive) < MAX_ITEMS;
}

/* Members begin the collectives of one series in the same order. */
static bool read_collective(Loader *loader, uint32_t call, const Entry *entry)
{
    Trace *trace = loader->trace;
    TraceCollective part = {.sent = entry->collective.sent,
                            .received = entry->collective.received,
                            .root = (int32_t)entry->collective.root,
                            .enter_call = call,
                            .done_call = TRACE_NONE};
    if (!translate(&loader->comms, entry->collective.comm, &part.comm) ||
        !translate(&loader->sets, entry->collective.sources, &part.sources) ||
        part.root >= trace->size)
        return false;
    uint64_t series = base_pair((int32_t)part.comm, (int32_t)entry->collective.series);
    uint64_t ordinal = base_map_put(&loader->ordinals, series, 0)->number++;
    MapEntry *instance = base_map_put(&loader->instances, series, ordinal);
    if (!instance->number)
        instance->number = ++trace->instance_count;
    part.instance = (uint32_t)instance->number - 1;
    return BULK_APPEND(trace->collectives, trace->collective_count, part) < MAX_ITEMS;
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
    uint32_t *done_call;
    if (kind == DONE_SEND && count_back(own->messages.first, trace->message_count, back, &index)) {
        done_call = &trace->messages[index].done_call;
    } else if (kind == DONE_RECEIVE &&
               count_back(own->receives.first, trace->receive_count, back, &index)) {
        done_call = &trace->receives[index].done_call;
        loader->taken[index].bytes = entry->done.bytes;
    } else if (kind == DONE_COLLECTIVE &&
               count_back(own->collectives.first, trace->collective_count, back, &index)) {
        done_call = &trace->collectives[index].done_call;
    } else {
        return false;
    }
    if (*done_call != TRACE_NONE)
        return false;
    *done_call = own->call_count;
    BULK_APPEND(trace->dones, trace->done_count, (TraceDone){(uint32_t)kind, index});
    return true;
}

static bool read_cancel(Loader *loader, const TraceRank *own, const Entry *entry)
{
    Trace *trace = loader->trace;
    uint32_t index;
    if (!count_back(own->receives.first, trace->receive_count, entry->cancel.back, &index))
        return false;
    if (trace->receives[index].done_call == TRACE_NONE && !base_map_get(&trace->cancels, index, 0))
        base_map_put(&trace->cancels, index, 0)->number = own->call_count + 1;
    return true;
}

static bool note_position(Loader *loader, TraceRank *own)
{
    if (loader->flags & TRACE_POSITIONS) {
        own->positions =
            analysis_bulk_grow(own->positions, own->call_count, sizeof *own->positions);
        own->positions[own->call_count] = (uint32_t)loader->position;
    }
    return loader->position < TRACE_NONE;
}

static bool read_call(Loader *loader, TraceRank *own, const Entry *entry)
{
    uint32_t site;
    if (!translate(&loader->sites, entry->call.site, &site) || !note_position(loader, own))
        return false;
    uint64_t start = loader->time + (uint64_t)entry->call.gap;
    loader->time = start + (uint64_t)entry->call.duration;
    loader->position += (uint32_t)entry->call.events;
    loader->in_call = false;
    return BULK_APPEND(own->calls, own->call_count, (TraceCall){start, loader->time, site}) <
               MAX_ITEMS &&
           start < MAX_TIME && loader->time < MAX_TIME;
}

static bool read_end(Loader *loader, TraceRank *own, const Entry *entry)
{
    const Trace *trace = loader->trace;
    own->unfinished = entry->end.unfinished && own->call_count;
    own->messages.end = trace->message_count;
    own->receives.end = trace->receive_count;
    own->collectives.end = trace->collective_count;
    own->dones.end = trace->done_count;
    if (!note_position(loader, own) || loader->in_call)
        return false;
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

Trace *analysis_load_end(Loader *loader)
{
    Trace *trace = loader->trace;
    bool good = !loader->broken && loader->rank == trace->size;
    analysis_tables_close(&loader->tables);
    base_map_clear(&loader->instances);
    base_map_clear(&loader->ordinals);
    drop_group(loader);
    free(loader->sites.items);
    free(loader->comms.items);
    free(loader->sets.items);
    if (good)
        analysis_pairing_run(trace, loader->taken);
    analysis_bulk_free(loader->taken);
    free(loader);
    if (good && analysis_order_build(trace))
        return trace;
    analysis_trace_free(trace);
    return NULL;
}
