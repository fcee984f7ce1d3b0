/* All that a record's journals (journal.h) say, gathered by path. */
#ifndef LIBFORMAT_INVENTORY_H
#define LIBFORMAT_INVENTORY_H

#include "libbase/map.h"
#include "libformat/journal.h"

typedef struct {
    const char *path;
    const JournalEntry *entries; /* the earliest first */
    size_t count;
    unsigned uses; /* a bit for each FileUse among them */
} PathHistory;

typedef struct {
    char *folder;
    PathHistory *paths; /* sorted, so a folder comes before what it holds */
    size_t path_count;
    char *problem; /* a sentence about the first damage, or NULL; the rest is usable */

    JournalEntry *entries;
    size_t entry_count, entry_capacity;
    uint8_t **journals;
    size_t journal_count;
    uint64_t journal_bytes;
} Inventory;

/* `folder` is a record's folder `files`. If there is none, the inventory is empty. */
void format_inventory_read(Inventory *inventory, const char *folder);
void format_inventory_free(Inventory *inventory);

/* Reads every copy, and sets `problem` if one is missing or fails its checksum. */
void format_inventory_check_copies(Inventory *inventory);

static inline bool format_path_has(const PathHistory *history, FileUse use)
{
    return history->uses >> use & 1;
}

static inline bool format_path_was_changed(const PathHistory *history)
{
    return history->uses & (1 << FILE_WRITTEN | 1 << FILE_UPDATED | 1 << FILE_REMOVED);
}

/* The latest entry with this use; about the same version as `state`, unless that is NULL. */
const JournalEntry *format_path_find(const PathHistory *history, FileUse use,
                                     const FileState *state);

/* The path as the run found it, or NULL. */
const JournalEntry *format_path_initial(const PathHistory *history);

/* The entry FILE_KEPT of this version, or NULL if it should have no copy. */
const JournalEntry *format_path_kept(const PathHistory *history, const FileState *state);

/* Where that copy is. The caller frees it. */
char *format_inventory_copy_path(const Inventory *inventory, const JournalEntry *entry);

#endif
