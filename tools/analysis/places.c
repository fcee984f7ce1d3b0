#include "tools/analysis/places.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "tools/util/symbols.h"

static int compare(const void *left, const void *right)
{
    const Entry *a = left;
    const Entry *b = right;
    if (a->place.address != b->place.address)
        return a->place.address < b->place.address ? -1 : 1;
    int order = strcmp(a->texts[TEXT_BUILD_ID], b->texts[TEXT_BUILD_ID]);
    return order ? order : strcmp(a->texts[TEXT_MODULE], b->texts[TEXT_MODULE]);
}

static const Entry *known(const Places *places, const Entry *entry)
{
    Entry **found = tfind(entry, &places->tree, compare);
    return found ? *found : NULL;
}

const Entry *analysis_places_add(Places *places, const Entry *entry)
{
    const Entry *found = known(places, entry);
    if (found)
        return found;
    Entry *copy = base_alloc(1, sizeof *copy);
    *copy = *entry;
    for (int i = 0; i < ENTRY_MAX_TEXTS; i++)
        copy->texts[i] = base_format("%s", entry->texts[i] ? entry->texts[i] : "");
    if (!tsearch(copy, &places->tree, compare))
        base_fatal("out of memory");
    places->entries =
        base_reserve(places->entries, &places->capacity, places->count + 1, sizeof(Entry *));
    return places->entries[places->count++] = copy;
}

const Entry *analysis_places_find(Places *places, const char *module, const char *build_id,
                                  uint64_t address)
{
    Entry entry = {
        .kind = ENTRY_PLACE, .place.address = (int64_t)address, .texts = {module, build_id}};
    const Entry *found = known(places, &entry);
    if (found)
        return found;
    if (*module) {
        Place place = tool_symbols_caller(module, build_id, address);
        entry.place.line = place.line;
        entry.texts[TEXT_FILE] = place.file;
        entry.texts[TEXT_FUNCTION] = place.function;
    }
    return analysis_places_add(places, &entry);
}

bool analysis_places_save(const Places *places, const char *folder, const char *fingerprint)
{
    char *path = base_format(TRACE_INDEX_FORMAT, folder);
    Meta meta = {0};
    format_meta_add(&meta, "record", fingerprint);
    EntryWriter writer;
    format_entries_create(&writer, path, &meta);
    format_meta_free(&meta);
    free(path);
    for (size_t i = 0; i < places->count; i++)
        format_entries_write(&writer, places->entries[i]);
    bool saved = format_entries_finish(&writer, false);
    format_entries_free(&writer);
    return saved;
}

bool analysis_places_load(Places *places, const char *folder, const char *fingerprint)
{
    char *path = base_format(TRACE_INDEX_FORMAT, folder);
    EntryReader reader;
    Entry entry;
    bool good = format_entries_open(&reader, path) &&
                strcmp(format_meta_get(&reader.meta, "record", ""), fingerprint) == 0;
    while (good && (good = format_entries_read(&reader, &entry)) && entry.kind == ENTRY_PLACE)
        analysis_places_add(places, &entry);
    format_entries_close(&reader);
    free(path);
    return good && entry.kind == ENTRY_END;
}

static void free_entry(void *pointer)
{
    Entry *entry = pointer;
    for (int i = 0; i < ENTRY_MAX_TEXTS; i++)
        free((char *)entry->texts[i]);
    free(entry);
}

void analysis_places_free(Places *places)
{
    tdestroy(places->tree, free_entry);
    free(places->entries);
    *places = (Places){0};
}
