/* Journals and copies, in a record or in an extract, as far as a replay's private tree. */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "libcontrol/tree_restore.h"
#include "libformat/extract_files.h"
#include "tests/fuzz/fuzz.h"
#include "tools/outcome/files.h"

/* A move can climb one folder at most, so a tree this deep keeps any escape within the round's. */
enum { MOST_MOVES = 3 };
#define TREE "./1/2/3/tree"

static const char CONTENTS[] = "kept";

/* Nearly always under the folder "real". */
static char *make_path(void)
{
    static const char *const sound[] = {"", "/a", "/a/b", "/a/b/c", "/d", "/d/b", "/file"};
    static const char *const unsound[] = {"/a/../b", "/a//b", "/a/", "/a/..", "/."};
    if (fuzz_below(12) == 0)
        return base_format("/");
    char *here = get_current_dir_name();
    char *path =
        base_format("%s/real%s", here, fuzz_below(60) ? FUZZ_PICK(sound) : FUZZ_PICK(unsound));
    free(here);
    return path;
}

static void write_copy(const char *folder, JournalEntry *entry)
{
    entry->head.state.sum = (uint32_t)crc32(0, (const Bytef *)CONTENTS, sizeof CONTENTS);
    char *path = base_format("%s/" COPY_NAME_FORMAT, folder,
                             format_file_version(entry->path, &entry->head.state));
    fuzz_write_file(path, CONTENTS, fuzz_below(30) ? sizeof CONTENTS : 1);
    free(path);
}

static size_t make_entry(const char *folder, int *moves, uint8_t *bytes)
{
    static const mode_t modes[] = {0, S_IFREG | 0644, S_IFREG, S_IFDIR | 0755, S_IFDIR, S_IFLNK};
    static const FileUse uses[] = {FILE_SEEN, FILE_SEEN, FILE_READ, FILE_KEPT, FILE_MOVED};
    char names[] = "\010name\0\004folder\0\004..\0\010a/b";
    char *path = make_path();
    char *other = fuzz_below(4) ? make_path() : base_format("/..");
    JournalEntry entry = {.path = path};
    entry.head.use = (uint16_t)(fuzz_below(2) ? FUZZ_PICK(uses) : fuzz_below(FILE_USES));
    entry.head.time = fuzz_below(4);
    entry.head.state.mtime = (int64_t)fuzz_below(2);
    entry.head.state.size = sizeof CONTENTS;
    entry.head.state.mode = FUZZ_PICK(modes);
    if (fuzz_below(20) == 0)
        fuzz_garble(&entry.head, sizeof entry.head);
    if (fuzz_below(10) == 0)
        fuzz_garble(names, sizeof names);
    if (entry.head.use == FILE_MOVED && ++*moves > MOST_MOVES)
        entry.head.use = FILE_SEEN;

    /* A link that led out of the round's folder would let an escape do harm. */
    bool is_near = entry.head.use == FILE_MOVED || strlen(other) > strlen("/..");
    if (entry.head.use == FILE_LISTED || entry.head.use == FILE_LEFT) {
        entry.extra = names;
        entry.extra_size = sizeof names;
    } else if (is_near && fuzz_below(8)) {
        entry.extra = other;
        entry.extra_size = strlen(other) + 1;
    }
    if (entry.head.use == FILE_KEPT)
        write_copy(folder, &entry);
    size_t size = format_journal_pack(&entry, bytes);
    if (fuzz_below(100) == 0)
        fuzz_garble(bytes, size);
    free(other);
    free(path);
    return fuzz_below(100) ? size : fuzz_below(size);
}

void fuzz_files_write(const char *folder)
{
    static uint8_t bytes[JOURNAL_MAX_ENTRY];
    base_make_folder("real/d");
    fuzz_write_file("real/file", CONTENTS, sizeof CONTENTS);
    base_make_folder(folder);
    int moves = 0;
    for (int host = 0; host < 2; host++) {
        char *path = base_format("%s/" JOURNAL_PREFIX "%d", folder, host);
        int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
        for (uint64_t count = fuzz_below(16); count > 0; count--)
            base_write_all(fd, bytes, make_entry(folder, &moves, bytes));
        close(fd);
        free(path);
    }
}

static void check_history(const PathHistory *history)
{
    if (*history->path != '/' || strstr(history->path, "/../") || strstr(history->path, "//"))
        base_fatal("the journal's reader admitted the path %s", history->path);
    for (const JournalEntry *it = history->entries; it < history->entries + history->count; it++)
        if (it->extra_size && it->extra[it->extra_size - 1] != '\0')
            base_fatal("the journal's reader admitted a text with no end");
}

static void write_extract(const Inventory *inventory, Meta *meta)
{
    static const RankStatus status;
    Spool *spool = format_spool_open("record", 0, true);
    format_meta_add(meta, "extract", "1");
    format_meta_append(&spool->file, meta);
    format_extract_add_files(spool, inventory, &(RankFile){.fd = -1});
    uint32_t *size = &spool->sizes[SECTION_FILES];
    if (fuzz_below(2))
        fuzz_garble(spool->data[SECTION_FILES], fuzz_below(2) && *size ? 4 : *size);
    if (fuzz_below(10) == 0)
        *size = (uint32_t)fuzz_below(*size + 1);
    format_spool_seal(spool, SECTION_FILES);
    format_block_append(&spool->file, BLOCK_STATUS,
                        &(Column){.data = &status, .size = sizeof status}, 1);
    format_spool_close(spool);
}

static void write_job(const Meta *meta)
{
    BlockFile file = {.fd = open("record/job", O_WRONLY | O_CREAT, 0600)};
    format_meta_append(&file, meta);
    close(file.fd);
}

static bool restore(const char *record)
{
    static const char *const own[] = {TREE "/restored/*",
                                      TREE "/written/*",
                                      TREE "/marks/*",
                                      TREE "/kept*",
                                      TREE "/problems",
                                      TREE "/inputs",
                                      NULL};
    static Tree tree;
    base_make_folder(TREE "/restored");
    base_make_folder(TREE "/written");
    base_make_folder(TREE "/marks");
    if (!realpath(TREE, tree.root) || !realpath(TREE "/written", tree.outputs) ||
        !realpath(fuzz_below(2) ? "real" : "real/d", tree.home))
        base_fatal("cannot make a tree");
    uint64_t before = fuzz_digest_except(own);
    bool is_restored = control_tree_restore(&tree, record, true);
    if (fuzz_digest_except(own) != before)
        base_fatal("restoring changed something outside the tree's layers");
    return is_restored && rmdir(TREE "/restored") != 0;
}

bool fuzz_files(void)
{
    fuzz_files_write("record/files");
    Inventory inventory;
    format_inventory_read(&inventory, "record/files");
    for (size_t i = 0; i < inventory.path_count; i++)
        check_history(&inventory.paths[i]);
    json_decref(tool_files_json(&inventory));

    Meta meta = {0};
    char *home = make_path();
    format_meta_add(&meta, "cwd", home);
    format_meta_add(&meta, "rank", "0");
    format_meta_add(&meta, "size", "1");
    bool is_extract = fuzz_below(2);
    if (is_extract)
        write_extract(&inventory, &meta);
    else
        write_job(&meta);
    free(home);
    format_meta_free(&meta);
    format_inventory_free(&inventory);
    return restore(is_extract ? "record/rank-0.solo" : "record");
}
