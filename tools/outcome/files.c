#include "tools/outcome/files.h"

#include <stdlib.h>

#include "libbase/support.h"
#include "tools/util/text.h"

enum { MOST_LISTED = 12 };

typedef struct {
    const JournalEntry *read; /* the first version, or the first that has no copy */
    bool is_kept, is_written, is_removed;
} FileFacts;

static FileFacts facts_of(const PathHistory *history)
{
    FileFacts facts = {0};
    for (const JournalEntry *entry = history->entries; entry < history->entries + history->count;
         entry++) {
        FileUse use = entry->head.use;
        bool is_kept = use == FILE_READ && format_path_kept(history, &entry->head.state);
        if (use == FILE_READ && (!facts.read || (facts.is_kept && !is_kept))) {
            facts.read = entry;
            facts.is_kept = is_kept;
        }
        if (use == FILE_WRITTEN || use == FILE_UPDATED || use == FILE_REMOVED) {
            facts.is_written = use != FILE_REMOVED;
            facts.is_removed = use == FILE_REMOVED;
        }
        facts.is_written &= use != FILE_UNTOUCHED;
    }
    /* A temporary file has left no trace. */
    const JournalEntry *initial = format_path_initial(history);
    facts.is_removed &= facts.read || (initial && initial->head.state.mode);
    return facts;
}

static bool is_notable(const FileFacts *facts)
{
    return facts->read || facts->is_written || facts->is_removed;
}

void tool_files_read(Inventory *inventory, const Record *record)
{
    char *folder = base_format(FILES_FOLDER_FORMAT, record->name);
    format_inventory_read(inventory, folder);
    long long least = format_meta_number(&record->job, "journal_bytes", 1);
    if (!inventory->problem && format_meta_number(&record->meta, "files", 0) &&
        (long long)inventory->journal_bytes < least)
        inventory->problem = base_format("%s is missing, or lacks part of a journal", folder);
    free(folder);
}

uint64_t tool_files_kept_bytes(const Inventory *inventory)
{
    uint64_t bytes = 0;
    for (const PathHistory *it = inventory->paths; it < inventory->paths + inventory->path_count;
         it++)
        for (const JournalEntry *entry = it->entries; entry < it->entries + it->count; entry++)
            if (entry->head.use == FILE_KEPT && format_path_kept(it, &entry->head.state) == entry)
                bytes += (uint64_t)entry->head.state.size;
    return bytes;
}

void tool_files_remark_on_unkept(const Inventory *inventory)
{
    Text text;
    FILE *out = tool_text_open(&text);
    size_t count = 0;
    for (const PathHistory *it = inventory->paths; it < inventory->paths + inventory->path_count;
         it++) {
        FileFacts facts = facts_of(it);
        if (!facts.read || facts.is_kept || count++ >= MOST_LISTED)
            continue;
        struct stat now;
        bool is_lost = format_path_was_changed(it) && !format_path_has(it, FILE_UPDATED);
        is_lost |= !base_path_stat(it->path, &now);
        fputs("\n  ", out);
        tool_text_print(out, it->path);
        fputs(" (", out);
        tool_text_put(out, tool_text_size((uint64_t)facts.read->head.state.size));
        fputs(is_lost ? "), WHICH THE RUN HAS REPLACED OR REMOVED" : ")", out);
    }
    char *list = tool_text_close(&text);
    if (count)
        base_remark("%zu input%s not kept, so a replay needs %s unchanged; --file-budget sets how "
                    "much is kept%s",
                    count, count == 1 ? " is" : "s are", count == 1 ? "it" : "them", list);
    free(list);
}

static char *describe(const PathHistory *history, const FileFacts *facts, const char *home)
{
    const char *rest = base_path_below(history->path, home);
    char *size = facts->read ? tool_text_size((uint64_t)facts->read->head.state.size) : NULL;
    char *read =
        size ? base_format("read, %s (%s)", facts->is_kept ? "kept" : "NOT KEPT", size) : NULL;
    const char *change = facts->is_removed ? "removed" : facts->is_written ? "written" : "";
    char *text = base_format("%s: %s%s%s", rest && *rest ? rest + 1 : history->path,
                             read ? read : "", read && *change ? ", " : "", change);
    free(read);
    free(size);
    return text;
}

void tool_files_print(const Inventory *inventory, const char *home, bool lists_all)
{
    const PathHistory *end = inventory->paths + inventory->path_count;
    size_t read = 0;
    size_t kept = 0;
    uint64_t kept_bytes = 0;
    size_t written = 0;
    size_t software = 0;
    for (const PathHistory *it = inventory->paths; it < end; it++) {
        FileFacts facts = facts_of(it);
        read += facts.read != NULL;
        kept += facts.is_kept;
        kept_bytes += facts.is_kept ? (uint64_t)facts.read->head.state.size : 0;
        written += facts.is_written;
        software += format_path_has(it, FILE_SOFTWARE);
    }
    if (inventory->path_count == 0)
        return;
    char *size = tool_text_size(kept_bytes);
    tool_text_row("files",
                  base_format("%zu read, %zu kept (%s), %zu written; %zu of software identified",
                              read, kept, size, written, software));
    free(size);
    size_t count = 0;
    for (const PathHistory *it = inventory->paths; it < end; it++) {
        FileFacts facts = facts_of(it);
        if (is_notable(&facts) && (count++ < MOST_LISTED || lists_all))
            tool_text_row("", describe(it, &facts, home));
    }
    if (count > MOST_LISTED && !lists_all)
        tool_text_row("", base_format("and %zu more; --verbose lists them", count - MOST_LISTED));
}

json_t *tool_files_json(const Inventory *inventory)
{
    json_t *list = json_array();
    for (const PathHistory *it = inventory->paths; it < inventory->paths + inventory->path_count;
         it++) {
        FileFacts facts = facts_of(it);
        if (is_notable(&facts))
            json_array_append_new(
                list, json_pack("{so sb sb sb sb so}", "path", tool_json_text(it->path), "read",
                                facts.read != NULL, "kept", facts.is_kept, "written",
                                facts.is_written, "removed", facts.is_removed, "bytes",
                                tool_json_known(facts.read ? facts.read->head.state.size : -1)));
    }
    return list;
}
