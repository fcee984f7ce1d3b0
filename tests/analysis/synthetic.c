#include "tests/analysis/synthetic.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "libformat/writer.h"
#include "tools/analysis/grow.h"
#include "tools/analysis/load.h"
#include "tools/trace/store.h"

enum { CALL_TIME = 700, STEP_TIME = 1000 };
static const char RUN[] = "synthetic";

typedef struct {
    EntryWriter writer;
    Entry *entries;
    size_t entry_count;
    Map sites, sets;
    uint32_t begun[DONE_KINDS];
    int64_t time;
} SyntheticRank;

struct Synthetic {
    int size;
    const char *dir;
    char *folder;
    SyntheticClaims claims;
    int64_t time;
    Places places;
    SyntheticRank *ranks;
};

static void add(Synthetic *run, int rank, Entry entry)
{
    SyntheticRank *own = &run->ranks[rank];
    if (run->dir)
        format_entries_write(&own->writer, &entry);
    else
        ANALYSIS_APPEND(own->entries, own->entry_count, entry);
}

static void require(bool done, const char *path)
{
    if (!done)
        base_fatal("cannot write %s: %s", path, strerror(errno));
}

static void create_files(Synthetic *run, int rank)
{
    Meta meta = {0};
    format_meta_add_number(&meta, "rank", rank);
    format_meta_add_number(&meta, "size", run->size);
    format_meta_add(&meta, "run", RUN);
    format_meta_add(&meta, "program", RUN);
    Writer *writer = base_alloc(1, sizeof *writer);
    require(format_writer_open(writer, run->dir, run->dir, rank, &meta), run->dir);
    writer->tail->status.calls = run->claims.calls;
    writer->tail->status.finalized = 1;
    writer->tail->status.ending.kind = ENDING_EXIT;
    format_writer_close(writer);
    free(writer);
    char *path = base_format(TRACE_RANK_FORMAT, run->folder, rank);
    format_entries_create(&run->ranks[rank].writer, path, &meta);
    free(path);
    format_meta_free(&meta);
}

Synthetic *synthetic_open(int size, const char *dir)
{
    return synthetic_open_claiming(size, dir, (SyntheticClaims){.events_per_call = 1});
}

Synthetic *synthetic_open_claiming(int size, const char *dir, SyntheticClaims claims)
{
    Synthetic *run = base_alloc(1, sizeof *run);
    *run = (Synthetic){.size = size, .dir = dir, .claims = claims};
    run->ranks = base_alloc((size_t)size, sizeof *run->ranks);
    if (dir) {
        run->folder = base_format(TRACE_FOLDER_FORMAT, dir);
        require(mkdir(dir, 0777) == 0 && mkdir(run->folder, 0777) == 0, dir);
    }
    for (int rank = 0; rank < size; rank++) {
        if (dir)
            create_files(run, rank);
        for (int comm = 0; comm < SYNTHETIC_COMMS; comm++) {
            add(run, rank,
                (Entry){ENTRY_COMM, .comm = {size, 0}, .texts = {comm ? "world.1" : "world"}});
            add(run, rank, (Entry){ENTRY_MEMBERS, .members = {0, 1, size}});
        }
    }
    return run;
}

uint32_t synthetic_send(Synthetic *run, int rank, int comm, int receiver, int tag, bool synchronous)
{
    add(run, rank,
        (Entry){ENTRY_SEND, .send = {comm, receiver, tag, SYNTHETIC_BYTES, synchronous}});
    return run->ranks[rank].begun[DONE_SEND]++;
}

uint32_t synthetic_receive(Synthetic *run, int rank, SyntheticReceive receive)
{
    add(run, rank,
        (Entry){ENTRY_RECEIVE, .receive = {receive.comm, receive.source, receive.tag, receive.flags,
                                           receive.sender, receive.sent_tag, SYNTHETIC_BYTES, 0}});
    return run->ranks[rank].begun[DONE_RECEIVE]++;
}

static int64_t set_number(Synthetic *run, int rank, uint64_t sources)
{
    if (!sources)
        return 0;
    Map *sets = &run->ranks[rank].sets;
    MapEntry *set = base_map_put(sets, sources, 0);
    if (!set->number) {
        set->number = sets->count;
        add(run, rank, (Entry){ENTRY_SET, .set = {__builtin_popcountll(sources)}});
        for (int source = 0; source < run->size; source++)
            if (sources >> source & 1)
                add(run, rank, (Entry){ENTRY_MEMBERS, .members = {source, 0, 1}});
    }
    return (int64_t)set->number;
}

uint32_t synthetic_collective(Synthetic *run, int rank, int comm, int root, uint64_t sources)
{
    int64_t set = set_number(run, rank, sources);
    add(run, rank, (Entry){ENTRY_COLLECTIVE, .collective = {comm, 0, root, set, 0, 0}});
    return run->ranks[rank].begun[DONE_COLLECTIVE]++;
}

void synthetic_done(Synthetic *run, int rank, DoneKind kind, uint32_t ordinal)
{
    int64_t back = run->ranks[rank].begun[kind] - 1 - ordinal;
    add(run, rank, (Entry){ENTRY_DONE, .done = {kind, back, SYNTHETIC_BYTES}});
}

void synthetic_cancel(Synthetic *run, int rank, uint32_t receive)
{
    int64_t back = run->ranks[rank].begun[DONE_RECEIVE] - 1 - receive;
    add(run, rank, (Entry){ENTRY_CANCEL, .cancel = {back}});
}

void synthetic_call(Synthetic *run, int rank, CallId call, int line)
{
    SyntheticRank *own = &run->ranks[rank];
    MapEntry *site = base_map_put(&own->sites, call, (uint64_t)line);
    if (!site->number) {
        site->number = own->sites.count;
        add(run, rank, (Entry){ENTRY_SITE, .site = {call, 0, 0, line}, .texts = {RUN, ""}});
        analysis_places_add(&run->places, &(Entry){ENTRY_PLACE, .place = {line, line},
                                                   .texts = {RUN, "", "synthetic.c", "main"}});
    }
    run->time += STEP_TIME;
    add(run, rank,
        (Entry){ENTRY_CALL, .call = {(int64_t)site->number - 1, run->time - own->time, CALL_TIME,
                                     run->claims.events_per_call}});
    own->time = run->time + CALL_TIME;
}

static void save(Synthetic *run)
{
    for (int rank = 0; rank < run->size; rank++) {
        require(format_entries_finish(&run->ranks[rank].writer, false), run->folder);
        format_entries_free(&run->ranks[rank].writer);
    }
    Record record;
    require(format_record_open(&record, run->dir), run->dir);
    char *fingerprint = trace_store_fingerprint(&record);
    require(analysis_places_save(&run->places, run->folder, fingerprint), run->folder);
    free(fingerprint);
    format_record_close(&record);
}

static Trace *load(Synthetic *run)
{
    Loader *loader = analysis_load_begin(run->size, &run->places, TRACE_POSITIONS);
    for (int rank = 0; rank < run->size; rank++) {
        add(run, rank, (Entry){.kind = ENTRY_END});
        for (size_t i = 0; i < run->ranks[rank].entry_count; i++)
            analysis_load_entry(loader, &run->ranks[rank].entries[i]);
    }
    return analysis_load_end(loader);
}

Trace *synthetic_close(Synthetic *run)
{
    Trace *trace = NULL;
    if (run->dir)
        save(run);
    else
        trace = load(run);
    for (int rank = 0; rank < run->size; rank++) {
        free(run->ranks[rank].entries);
        base_map_clear(&run->ranks[rank].sites);
        base_map_clear(&run->ranks[rank].sets);
    }
    analysis_places_free(&run->places);
    free(run->ranks);
    free(run->folder);
    free(run);
    return trace;
}
