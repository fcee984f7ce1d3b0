#include "libformat/inventory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "libbase/support.h"

enum { JOURNALS_MAX_SIZE = 1 << 30 };

static void note_problem(Inventory *inventory, char *problem)
{
    if (inventory->problem)
        free(problem);
    else
        inventory->problem = problem;
}

static void add_entries(Inventory *inventory, const char *path, const uint8_t *data, size_t size)
{
    size_t at = 0;
    for (JournalEntry entry; format_journal_unpack(data + at, size - at, &entry);
         at += entry.head.size) {
        inventory->entries = base_reserve(inventory->entries, &inventory->entry_capacity,
                                          inventory->entry_count + 1, sizeof entry);
        inventory->entries[inventory->entry_count++] = entry;
    }
    if (at < size)
        note_problem(inventory, base_format("%s is corrupt or cut short at byte %zu", path, at));
}

static void read_journal(Inventory *inventory, const char *name)
{
    char *path = base_format("%s/%s", inventory->folder, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat about;
    bool is_read = fd >= 0 && fstat(fd, &about) == 0;
    if (is_read && (uint64_t)about.st_size > JOURNALS_MAX_SIZE - inventory->journal_bytes) {
        is_read = false;
        errno = EFBIG;
    }
    if (is_read) {
        uint8_t *data = base_alloc((size_t)about.st_size, 1);
        inventory->journals[inventory->journal_count++] = data;
        inventory->journal_bytes += (uint64_t)about.st_size;
        is_read = base_read_at(fd, data, (size_t)about.st_size, 0);
        if (is_read)
            add_entries(inventory, path, data, (size_t)about.st_size);
    }
    if (!is_read)
        note_problem(inventory, base_format("cannot read %s: %s", path, strerror(errno)));
    if (fd >= 0)
        close(fd);
    free(path);
}

static int compare_entries(const void *one, const void *other)
{
    const JournalEntry *a = one;
    const JournalEntry *b = other;
    int order = strcmp(a->path, b->path);
    return order ? order : (a->head.time > b->head.time) - (a->head.time < b->head.time);
}

static void gather_paths(Inventory *inventory)
{
    if (inventory->entry_count)
        qsort(inventory->entries, inventory->entry_count, sizeof(JournalEntry), compare_entries);
    inventory->paths = base_alloc(inventory->entry_count, sizeof(PathHistory));
    PathHistory *history = NULL;
    for (size_t i = 0; i < inventory->entry_count; i++) {
        const JournalEntry *entry = &inventory->entries[i];
        if (!history || strcmp(history->path, entry->path) != 0) {
            history = &inventory->paths[inventory->path_count++];
            *history = (PathHistory){.path = entry->path, .entries = entry};
        }
        history->count++;
        history->uses |= 1U << entry->head.use;
    }
}

void format_inventory_read(Inventory *inventory, const char *folder)
{
    *inventory = (Inventory){.folder = base_format("%s", folder)};
    struct dirent **names = NULL;
    int count = scandir(folder, &names, NULL, alphasort);
    if (count < 0 && errno != ENOENT && errno != ENOTDIR)
        note_problem(inventory, base_format("cannot read %s: %s", folder, strerror(errno)));
    inventory->journals = base_alloc(count < 0 ? 0 : (size_t)count, sizeof(uint8_t *));
    for (int i = 0; i < count; i++) {
        if (strncmp(names[i]->d_name, JOURNAL_PREFIX, strlen(JOURNAL_PREFIX)) == 0)
            read_journal(inventory, names[i]->d_name);
        if (strcmp(names[i]->d_name, FILES_INCOMPLETE) == 0)
            note_problem(
                inventory,
                base_format(
                    "%s is incomplete: the recorder could not note every file that the job used",
                    folder));
        free(names[i]);
    }
    free(names);
    gather_paths(inventory);
}

void format_inventory_free(Inventory *inventory)
{
    for (size_t i = 0; i < inventory->journal_count; i++)
        free(inventory->journals[i]);
    free(inventory->journals);
    free(inventory->entries);
    free(inventory->paths);
    free(inventory->problem);
    free(inventory->folder);
    *inventory = (Inventory){0};
}

const JournalEntry *format_path_find(const PathHistory *history, FileUse use,
                                     const FileState *state)
{
    for (size_t i = format_path_has(history, use) ? history->count : 0; i-- > 0;) {
        const JournalHead *head = &history->entries[i].head;
        if (head->use == use &&
            (!state || (head->state.size == state->size && head->state.mtime == state->mtime)))
            return &history->entries[i];
    }
    return NULL;
}

const JournalEntry *format_path_initial(const PathHistory *history)
{
    for (size_t i = 0; i < history->count; i++)
        if (history->entries[i].head.use == FILE_SEEN ||
            history->entries[i].head.use == FILE_SOFTWARE)
            return &history->entries[i];
    return NULL;
}

const JournalEntry *format_path_kept(const PathHistory *history, const FileState *state)
{
    const JournalEntry *kept = format_path_find(history, FILE_KEPT, state);
    const JournalEntry *dropped = format_path_find(history, FILE_DROPPED, state);
    return kept && (!dropped || dropped < kept) ? kept : NULL;
}

char *format_inventory_copy_path(const Inventory *inventory, const JournalEntry *entry)
{
    return base_format("%s/" COPY_NAME_FORMAT, inventory->folder,
                       format_file_version(entry->path, &entry->head.state));
}

static bool is_sound(const char *path, const FileState *state)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    uint8_t data[64 << 10];
    int64_t size = 0;
    uLong sum = 0;
    for (ssize_t got; size <= state->size && (got = read(fd, data, sizeof data)) > 0; size += got)
        sum = crc32(sum, data, (uInt)got);
    return fd >= 0 && close(fd) == 0 && size == state->size && sum == state->sum;
}

void format_inventory_check_copies(Inventory *inventory)
{
    for (const PathHistory *it = inventory->paths; it < inventory->paths + inventory->path_count;
         it++) {
        for (const JournalEntry *entry = it->entries; entry < it->entries + it->count; entry++) {
            if (inventory->problem || entry->head.use != FILE_KEPT ||
                format_path_kept(it, &entry->head.state) != entry)
                continue;
            char *path = format_inventory_copy_path(inventory, entry);
            if (!is_sound(path, &entry->head.state))
                note_problem(inventory, base_format("%s, the copy of %s, is missing or corrupt",
                                                    path, it->path));
            free(path);
        }
    }
}
