#include "tools/supervise/other_files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "libbase/support.h"
#include "tools/outcome/files.h"
#include "tools/util/terminal.h"
#include "tools/util/text.h"

/* Recording reads at most MOST_BYTES for this. A file that does not fit counts as not compared. */
enum { MOST_BYTES = 1 << 30, MOST_LISTED = 12, DIGEST_SIZE = 17 };

/* A temporary file is no result. */
static bool is_others_result(const PathHistory *history)
{
    const JournalEntry *removed = format_path_find(history, FILE_REMOVED, NULL);
    const JournalEntry *written = format_path_find(history, FILE_WRITTEN, NULL);
    return (format_path_has(history, FILE_BY_CHILD) || format_path_has(history, FILE_BY_SCRIPT)) &&
           (!removed || (written && written > removed));
}

static bool find_file(const Tree *tree, const char *path, char *place, struct stat *about)
{
    return control_tree_locate(tree, tree ? LAYER_WRITTEN : LAYER_REAL, path, place) &&
           lstat(place, about) == 0 && S_ISREG(about->st_mode);
}

static bool take_digest(const char *place, char *digest)
{
    int fd = open(place, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    XXH3_state_t state = {0};
    XXH3_64bits_reset(&state);
    uint8_t data[64 << 10];
    ssize_t got;
    while ((got = read(fd, data, sizeof data)) > 0)
        XXH3_64bits_update(&state, data, (size_t)got);
    close(fd);
    snprintf(digest, DIGEST_SIZE, "%016" PRIx64, (uint64_t)XXH3_64bits_digest(&state));
    return got == 0;
}

/* Fortran opens a file for writing even to read it. */
static void put_if_untouched(FILE *out, const PathHistory *history, const Tree *tree)
{
    const JournalEntry *opened = format_path_find(history, FILE_UPDATED, NULL);
    char place[PATH_MAX];
    struct stat now;
    if (!opened || format_path_has(history, FILE_WRITTEN) ||
        format_path_has(history, FILE_REMOVED) || !find_file(tree, history->path, place, &now) ||
        now.st_size != opened->head.state.size || base_path_mtime(&now) != opened->head.state.mtime)
        return;
    JournalEntry entry = *opened;
    entry.head.use = FILE_UNTOUCHED;
    entry.head.time = history->entries[history->count - 1].head.time + 1;
    uint8_t bytes[JOURNAL_MAX_ENTRY];
    fwrite(bytes, 1, format_journal_pack(&entry, bytes), out);
}

static void put_entries(FILE *out, const Inventory *files, const Tree *tree)
{
    int64_t room = MOST_BYTES;
    for (const PathHistory *it = files->paths; it < files->paths + files->path_count; it++) {
        char place[PATH_MAX];
        char digest[DIGEST_SIZE];
        struct stat about;
        put_if_untouched(out, it, tree);
        if (!is_others_result(it) || !find_file(tree, it->path, place, &about) ||
            about.st_size > room || !take_digest(place, digest))
            continue;
        room -= about.st_size;
        JournalEntry entry = {
            {.use = FILE_LEFT, .time = tool_nanoseconds(), .state = format_file_state(&about)},
            it->path,
            digest,
            sizeof digest};
        uint8_t bytes[JOURNAL_MAX_ENTRY];
        fwrite(bytes, 1, format_journal_pack(&entry, bytes), out);
    }
}

static void write_journal(const char *folder, const char *data, size_t size)
{
    char *path = base_format("%s/" JOURNAL_PREFIX "end+", folder);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool is_written = fd >= 0 && write(fd, data, size) == (ssize_t)size;
    if (fd >= 0 && (close(fd) != 0 || !is_written)) {
        is_written = false;
        unlink(path);
    }
    if (!is_written)
        base_remark("cannot write %s, so a replay will not compare the files that children and "
                    "scripts wrote",
                    path);
    free(path);
}

void tool_other_files_keep(const char *dir, const Tree *tree)
{
    Inventory files;
    char *folder = base_format(FILES_FOLDER_FORMAT, dir);
    format_inventory_read(&files, folder);
    Text text;
    put_entries(tool_text_open(&text), &files, tree);
    char *entries = tool_text_close(&text);
    if (text.size)
        write_journal(folder, entries, text.size);
    free(entries);
    format_inventory_free(&files);
    free(folder);
}

/* NULL if it is the same. `name` is absolute, or else starts from the folder of the run. */
static const char *find_difference(const JournalEntry *left, const char *name,
                                   const ReplayedFiles *replayed)
{
    char place[PATH_MAX];
    char digest[DIGEST_SIZE];
    struct stat about;
    char *moved =
        *name != '/' && replayed->home ? base_format("%s/%s", replayed->home, name) : NULL;
    bool is_found = (moved && find_file(replayed->tree, moved, place, &about)) ||
                    find_file(replayed->tree, left->path, place, &about);
    free(moved);
    if (!is_found)
        return "is missing";
    if (about.st_size != left->head.state.size)
        return "has another size";
    if (!take_digest(place, digest))
        return "cannot be read";
    return strcmp(digest, left->extra) == 0 ? NULL : "has other contents";
}

static void compare_file(OtherFiles *others, FILE *out, const PathHistory *history,
                         const char *recorded_home, const ReplayedFiles *replayed)
{
    const JournalEntry *left = format_path_find(history, FILE_LEFT, NULL);
    bool is_childs = format_path_has(history, FILE_BY_CHILD);
    if (!left || left->extra_size != DIGEST_SIZE || !replayed->has_finished ||
        (format_path_has(history, FILE_BY_SCRIPT) && !replayed->is_recorded_command)) {
        others->uncompared++;
        return;
    }
    const char *rest = recorded_home ? base_path_below(history->path, recorded_home) : NULL;
    const char *name = rest && *rest ? rest + 1 : history->path;
    const char *difference = find_difference(left, name, replayed);
    if (!difference) {
        others->same++;
        return;
    }
    bool decides = is_childs && !others->childs_differs;
    others->childs_differs |= is_childs;
    if (others->differing++ >= MOST_LISTED && !decides)
        return;
    fputs("\nmpirr: ", out);
    tool_text_print(out, name);
    fprintf(out, ", which %s wrote, %s in the replay",
            is_childs ? "a rank's child" : "the wrapper or launcher", difference);
}

OtherFiles tool_other_files_compare(const Record *record, const ReplayedFiles *replayed)
{
    OtherFiles others = {0};
    Inventory files;
    tool_files_read(&files, record);
    Text text;
    FILE *out = tool_text_open(&text);
    const char *recorded_home = format_meta_get(&record->job, "cwd", NULL);
    for (const PathHistory *it = files.paths; it < files.paths + files.path_count; it++)
        if (is_others_result(it))
            compare_file(&others, out, it, recorded_home, replayed);
    others.list = tool_text_close(&text);
    format_inventory_free(&files);
    return others;
}
