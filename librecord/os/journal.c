#include "librecord/os/journal.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>

#include "libbase/kernel.h"
#include "libbase/now.h"
#include "libbase/support.h"
#include "libformat/block.h"
#include "libshim/os/hooks.h"

enum { CHUNK_SIZE = 64 << 10 };

static struct {
    char *folder, *path;
    bool may_be_new;
    Table known;
    _Atomic int64_t read_up_to;
} journal;

void record_journal_start(const char *record_dir, bool may_be_new)
{
    struct utsname host;
    KERNEL(uname, &host);
    for (char *slash; (slash = strchr(host.nodename, '/'));)
        *slash = '_';
    journal.may_be_new = may_be_new;
    journal.folder = base_format(FILES_FOLDER_FORMAT, record_dir);
    journal.path = base_format("%s/" JOURNAL_PREFIX "%s", journal.folder, host.nodename);
}

void record_journal_locate(const char *name, char *out)
{
    base_path_join(out, journal.folder, "/", name);
}

static void make_folder(void)
{
    char record[PATH_MAX];
    base_path_join(record, journal.folder, "", "");
    base_path_pop(record);
    if (journal.may_be_new && !journal.read_up_to) {
        base_path_make_parents(record, 0, 0777);
        KERNEL(mkdirat, AT_FDCWD, record, 0700);
    }
    KERNEL(mkdirat, AT_FDCWD, journal.folder, 0700);
}

void record_journal_give_up(void)
{
    char path[PATH_MAX];
    make_folder();
    record_journal_locate(FILES_INCOMPLETE, path);
    KERNEL(mknodat, AT_FDCWD, path, S_IFREG | 0600, 0);
}

static bool is_change(FileUse use)
{
    return use == FILE_WRITTEN || use == FILE_UPDATED || use == FILE_REMOVED;
}

static uint64_t key_of(const JournalEntry *entry)
{
    FileUse use = entry->head.use;
    if (use == FILE_SEEN || is_change(use))
        return base_key_of_text(is_change(use) ? FILE_WRITTEN : use, entry->path);
    uint64_t version = format_file_version(entry->path, &entry->head.state);
    return base_key(version + use, entry->extra, entry->extra_size);
}

static uint64_t value_of(const JournalEntry *entry)
{
    if (!is_change(entry->head.use))
        return entry->head.state.sum;
    return entry->head.use == FILE_REMOVED ? 0
                                           : format_file_version(entry->path, &entry->head.state);
}

static bool learn(const JournalEntry *entry, void *unused)
{
    (void)unused;
    base_table_put(&journal.known, key_of(entry), NULL)->values[0] = value_of(entry);
    return true;
}

/* Returns how far it got. */
static int64_t scan(long fd, int64_t offset, bool (*visit)(const JournalEntry *, void *),
                    void *context)
{
    uint8_t chunk[CHUNK_SIZE];
    for (bool is_full = true; is_full;) {
        long size = KERNEL(pread64, fd, chunk, sizeof chunk, offset);
        long at = 0;
        for (JournalEntry entry;
             at < size && format_journal_unpack(chunk + at, (size_t)(size - at), &entry);
             at += entry.head.size)
            if (!visit(&entry, context))
                return offset + at;
        offset += at;
        is_full = size == sizeof chunk && at > 0;
    }
    return offset;
}

void record_journal_scan(bool (*visit)(const JournalEntry *entry, void *context), void *context)
{
    long fd = KERNEL(openat, AT_FDCWD, journal.path, O_RDONLY | O_CLOEXEC);
    scan(fd, 0, visit, context);
    KERNEL(close, fd);
}

static long open_and_catch_up(void)
{
    const int flags = O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC;
    bool was_there = journal.read_up_to > 0;
    long fd = KERNEL(openat, AT_FDCWD, journal.path, was_there ? flags & ~O_CREAT : flags, 0600);
    if (fd == -ENOENT) {
        if (was_there)
            record_journal_give_up();
        make_folder();
        fd = KERNEL(openat, AT_FDCWD, journal.path, flags, 0600);
    }
    journal.read_up_to = scan(fd, journal.read_up_to, learn, NULL);
    return fd;
}

void record_journal_catch_up(void)
{
    KERNEL(close, open_and_catch_up());
}

TableSlot *record_journal_find(FileUse use, const char *path, const FileState *state, bool is_fresh)
{
    uint64_t key = key_of(&(JournalEntry){{.use = use, .state = *state}, .path = path});
    if (is_fresh && !base_table_find(&journal.known, key))
        record_journal_catch_up();
    return base_table_find(&journal.known, key);
}

/* A copy can be made and dropped more than once. */
static TableSlot *find_same(const JournalEntry *entry)
{
    TableSlot *slot = base_table_find(&journal.known, key_of(entry));
    if (entry->head.use == FILE_KEPT || entry->head.use == FILE_DROPPED)
        return NULL;
    return slot && (!is_change(entry->head.use) || slot->values[0] == value_of(entry)) ? slot
                                                                                       : NULL;
}

TableSlot *record_journal_note(JournalEntry *entry)
{
    TableSlot *slot = is_change(entry->head.use) ? NULL : find_same(entry);
    if (slot)
        return slot;
    struct timespec now;
    HOOK_REAL(clock_gettime)(CLOCK_REALTIME, &now);
    entry->head.time = (uint64_t)base_nanoseconds(now);
    long fd = open_and_catch_up();
    if (!find_same(entry)) {
        uint8_t bytes[JOURNAL_MAX_ENTRY];
        long size = (long)format_journal_pack(entry, bytes);
        if (!format_file_may_grow_to(journal.read_up_to + CHUNK_SIZE) ||
            KERNEL(write, fd, bytes, size) != size)
            record_journal_give_up();
        learn(entry, NULL);
    }
    KERNEL(close, fd);
    return base_table_find(&journal.known, key_of(entry));
}
