#include "tools/analysis/tables.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "tools/analysis/grow.h"

typedef enum { KEY_PLACE, KEY_COMM, KEY_SET } KeyKind;

typedef struct {
    int64_t scope; /* a KeyKind, and above it a number that tells equal bytes apart */
    size_t size;
    uint32_t index;
    char bytes[];
} Key;

static int compare_keys(const void *left, const void *right)
{
    const Key *a = left;
    const Key *b = right;
    if (a->scope != b->scope)
        return a->scope < b->scope ? -1 : 1;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    return memcmp(a->bytes, b->bytes, a->size);
}

/* The index that goes with the bytes, which is `next` if they are new. */
static uint32_t intern(Tables *tables, int64_t scope, const void *bytes, size_t size, uint32_t next)
{
    Key *key = base_alloc(1, sizeof *key + size);
    *key = (Key){scope, size, next};
    memcpy(key->bytes, bytes, size);
    Key **found = tsearch(key, &tables->keys, compare_keys);
    if (!found)
        base_fatal("out of memory");
    if (*found != key)
        free(key);
    return (*found)->index;
}

static int32_t *copy_ranks(const int32_t *ranks, size_t count)
{
    return memcpy(base_alloc(count, sizeof *ranks), ranks, count * sizeof *ranks);
}

void analysis_tables_open(Tables *tables, Trace *trace)
{
    *tables = (Tables){.trace = trace};
    int32_t *world = base_alloc((size_t)trace->size, sizeof *world);
    for (int rank = 0; rank < trace->size; rank++)
        world[rank] = rank;
    analysis_tables_comm(tables, (TraceComm){"world", trace->size, 0, world});
    analysis_tables_set(tables, (TraceSet){0, world});
    free(world);
}

void analysis_tables_close(Tables *tables)
{
    tdestroy(tables->keys, free);
    base_map_clear(&tables->sites);
}

static char *place_label(const Entry *entry)
{
    const char *module = entry->texts[TEXT_MODULE];
    if (*entry->texts[TEXT_FILE])
        return base_format("%s:%d", entry->texts[TEXT_FILE], (int)entry->place.line);
    if (*module)
        return base_format("%s+0x%" PRIx64, module, (uint64_t)entry->place.address);
    return base_format("(unknown place)");
}

uint32_t analysis_tables_place(Tables *tables, const Entry *entry)
{
    Trace *trace = tables->trace;
    char *label = place_label(entry);
    uint32_t index = intern(tables, KEY_PLACE, label, strlen(label), trace->place_count);
    if (index < trace->place_count) {
        free(label);
        return index;
    }
    TracePlace place = {.file = base_format("%s", entry->texts[TEXT_FILE]),
                        .function = base_format("%s", entry->texts[TEXT_FUNCTION]),
                        .label = label,
                        .line = (int)entry->place.line};
    return ANALYSIS_APPEND(trace->places, trace->place_count, place);
}

uint32_t analysis_tables_site(Tables *tables, TraceSite site)
{
    Trace *trace = tables->trace;
    uint64_t what = (uint64_t)site.place << 32 | (uint32_t)site.call << 16 | site.flags;
    MapEntry *entry = base_map_put(&tables->sites, what, site.thread);
    if (!entry->number)
        entry->number = 1 + ANALYSIS_APPEND(trace->sites, trace->site_count, site);
    return (uint32_t)entry->number - 1;
}

/* Communicators that share a name share no member, so the lowest member tells them apart. */
uint32_t analysis_tables_comm(Tables *tables, TraceComm comm)
{
    Trace *trace = tables->trace;
    size_t count = (size_t)comm.size + (size_t)comm.remote_size;
    int64_t lowest = trace->size;
    for (size_t i = 0; i < count; i++)
        if (comm.members[i] >= 0 && comm.members[i] < lowest)
            lowest = comm.members[i];
    uint32_t index =
        intern(tables, lowest << 2 | KEY_COMM, comm.name, strlen(comm.name), trace->comm_count);
    if (index < trace->comm_count)
        return index;
    comm.name = base_format("%s", comm.name);
    comm.members = copy_ranks(comm.members, count);
    return ANALYSIS_APPEND(trace->comms, trace->comm_count, comm);
}

uint32_t analysis_tables_set(Tables *tables, TraceSet set)
{
    Trace *trace = tables->trace;
    size_t size = (size_t)set.count * sizeof *set.ranks;
    uint32_t index = intern(tables, KEY_SET, set.ranks, size, trace->set_count);
    if (index < trace->set_count)
        return index;
    set.ranks = copy_ranks(set.ranks, (size_t)set.count);
    return ANALYSIS_APPEND(trace->sets, trace->set_count, set);
}
