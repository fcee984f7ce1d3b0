/* Makes a pack (tools/util/unpack.h): a record, with all that it needs on another machine.
 *
 * A record keeps inputs only within a budget, and merely identifies its software. A pack adds
 * copies of both, and a journal of its own that says so; the record itself is left as it is. First
 * everything is chosen, since the archive begins by saying how large it is, and then it is written.
 *
 *     contents.c    the record's own files, the inputs, and the list of what is chosen
 *     software.c    programs, libraries and their debug information
 *     binary.c      what an ELF file says about those
 *     archive.c     writing
 */
#ifndef TOOLS_PACK_PACK_H
#define TOOLS_PACK_PACK_H

#include "libformat/inventory.h"
#include "libformat/record.h"
#include "tools/util/draft.h"
#include "tools/util/text.h"

typedef struct {
    char *name;   /* in the archive */
    char *source; /* the file whose first `size` bytes it is */
    int64_t size;
    struct stat found; /* the source must stay like this */
} PackEntry;

typedef struct {
    const Record *record;
    Inventory inventory;
    Draft draft;
    PackEntry *entries;
    size_t entry_count, entry_capacity;
    Map copies;            /* the versions among the entries */
    FILE *journal, *names; /* in the draft */
    Words taken, left_out; /* lines for the user */
} Pack;

/* These three are false after a remark. */
bool pack_contents_choose(Pack *pack);
bool pack_software_choose(Pack *pack);
bool pack_archive_write(const Pack *pack, const char *path);

void pack_contents_free(Pack *pack);

/* Adds the file at `path` as the copy of this version, and lists it as a `kind`. If it cannot be
 * read, lists it as left out and returns false. */
bool pack_contents_keep(Pack *pack, const char *kind, const char *path, FileState state);
void pack_contents_leave_out(Pack *pack, const char *path, const char *why);

/* Writes an entry in the pack's journal or its list of names. `extra` may be NULL. */
void pack_contents_note(FILE *out, FileUse use, const char *path, FileState state,
                        const char *extra);

#endif
