/* A trace's files, as far as the analyses, which trust what the loader has let through. */
#include <stdlib.h>

#include "tests/fuzz/fuzz.h"
#include "tools/analysis/audit.h"
#include "tools/analysis/load.h"
#include "tools/analysis/races.h"

enum { RANKS = 3, SITES = 3 };

/* How many entries there are to one that is garbled. */
static uint64_t rarity;

static void put(EntryWriter *writer, Entry entry)
{
    while (fuzz_below(rarity) == 0) {
        uint64_t field = fuzz_below(fuzz_below(2) ? 3 : ENTRY_MAX_FIELDS);
        entry.fields[field] = (int64_t)fuzz_number();
    }
    size_t start = writer->used;
    format_entries_write(writer, &entry);
    if (fuzz_below(8 * rarity) == 0)
        fuzz_garble(writer->buffer + start, writer->used - start);
}

static int64_t any_rank(void)
{
    return (int64_t)fuzz_below(RANKS);
}

/* Nothing makes the ranks agree, so messages go astray and collectives differ. */
static void put_call(EntryWriter *writer)
{
    int64_t comm = fuzz_below(8) == 0;
    int64_t peer = any_rank();
    int64_t tag = fuzz_below(8) == 0;
    DoneKind kind = (DoneKind)(fuzz_below(8) ? fuzz_below(2) : DONE_COLLECTIVE);
    if (kind == DONE_SEND) {
        put(writer, (Entry){ENTRY_SEND, .send = {comm, peer, tag, 8, fuzz_below(8) == 0}});
    } else if (kind == DONE_RECEIVE) {
        Entry entry = {ENTRY_RECEIVE, .receive = {comm, peer, tag, 0, peer, tag, 8, 0}};
        entry.receive.source = fuzz_below(2) ? WILDCARD : peer;
        entry.receive.tag = fuzz_below(2) ? WILDCARD : tag;
        entry.receive.flags = fuzz_below(4) ? 0 : (int64_t)fuzz_below(4);
        put(writer, entry);
        if (fuzz_below(10) == 0)
            put(writer, (Entry){.kind = ENTRY_CANCEL});
    } else {
        put(writer, (Entry){ENTRY_COLLECTIVE, .collective = {comm, 0, peer, tag, 8, 8}});
    }
    if (fuzz_below(8))
        put(writer, (Entry){ENTRY_DONE, .done = {kind, 0, 8}});
    put(writer, (Entry){ENTRY_CALL, .call = {(int64_t)fuzz_below(SITES), 10, 10, 1}});
}

static void write_rank(int rank)
{
    Meta meta = {0};
    format_meta_add_number(&meta, "rank", rank);
    char *path = base_format(TRACE_RANK_FORMAT, ".", rank);
    EntryWriter writer;
    format_entries_create(&writer, path, &meta);
    for (int comm = 0; comm < 2; comm++) {
        put(&writer, (Entry){ENTRY_COMM, .comm = {RANKS, 0}, .texts = {comm ? "other" : "world"}});
        put(&writer, (Entry){ENTRY_MEMBERS, .members = {0, 1, RANKS}});
    }
    put(&writer, (Entry){ENTRY_SET, .set = {RANKS}});
    put(&writer, (Entry){ENTRY_MEMBERS, .members = {0, 1, RANKS}});
    for (int site = 0; site < SITES; site++) {
        int64_t call = (int64_t)fuzz_below(CALL_COUNT);
        put(&writer, (Entry){ENTRY_SITE, .site = {call, (int64_t)fuzz_below(8), 0, site}});
    }
    for (uint64_t calls = fuzz_below(12); calls > 0; calls--)
        put_call(&writer);
    format_entries_finish(&writer, fuzz_below(2));
    format_entries_free(&writer);
    format_meta_free(&meta);
    free(path);
}

static void write_index(void)
{
    Meta meta = {0};
    EntryWriter writer;
    format_entries_create(&writer, "index", &meta);
    for (int site = 0; site < SITES; site++)
        put(&writer, (Entry){ENTRY_PLACE, .place = {site, site}, .texts = {"", "", "a.c", "f"}});
    format_entries_finish(&writer, false);
    format_entries_free(&writer);
    format_meta_free(&meta);
}

static void analyse(Trace *trace)
{
    if (fuzz_below(2)) {
        trace->failure.outcome = OUTCOME_FAILED;
        trace->failure.rank = (int)any_rank();
    }
    Races races;
    analysis_races_find(trace, NULL, NULL, &races);
    analysis_races_free(&races);
    MessageAudit audit;
    analysis_audit_build(trace, NULL, &audit);
    free(audit.groups);
}

bool fuzz_trace(void)
{
    rarity = 20 << fuzz_below(4);
    for (int rank = 0; rank < RANKS; rank++)
        write_rank(rank);
    write_index();
    Places places = {0};
    analysis_places_load(&places, ".", "");
    Loader *loader = analysis_load_begin(RANKS, &places, TRACE_QUIET | TRACE_POSITIONS);
    analysis_load_folder(loader, ".", "");
    Trace *trace = analysis_load_end(loader);
    bool is_loaded = trace;
    if (is_loaded)
        analyse(trace);
    analysis_trace_free(trace);
    analysis_places_free(&places);
    return is_loaded;
}
