#include "libformat/thread_table.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "libbase/kernel.h"
#include "libbase/support.h"

enum { PER_BLOCK = BLOCK_MAX_SIZE / sizeof(ThreadStatus) };

/* A store to a hole in a full disk would kill the program with SIGBUS. Not every file system can
 * allocate without writing. */
static bool allocate_entry(long fd, off_t offset)
{
    static const ThreadStatus empty;
    return format_file_may_grow_to(offset + (off_t)sizeof empty) &&
           KERNEL(pwrite64, fd, &empty, sizeof empty, offset) == sizeof empty;
}

ThreadStatus *format_threads_map(const char *path, uint32_t index)
{
    off_t offset = (off_t)(index * sizeof(ThreadStatus));
    off_t skip = offset % getpagesize();
    long fd = KERNEL(openat, AT_FDCWD, path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    char *memory = MAP_FAILED;
    if (fd >= 0 && allocate_entry(fd, offset))
        memory = mmap(NULL, (size_t)skip + sizeof(ThreadStatus), PROT_READ | PROT_WRITE, MAP_SHARED,
                      (int)fd, offset - skip);
    KERNEL(close, fd);
    return memory == MAP_FAILED ? NULL : (ThreadStatus *)(memory + skip);
}

const ThreadStatus *format_threads_find(const ThreadTable *table, uint64_t name)
{
    for (size_t i = 0; i < table->count; i++)
        if (table->items[i].name == name)
            return &table->items[i];
    return NULL;
}

/* A seal that failed half way may have left a thread in the file twice. */
static ThreadStatus *put(ThreadTable *table, uint64_t name)
{
    const ThreadStatus *found = format_threads_find(table, name);
    if (found)
        return &table->items[found - table->items];
    if ((table->count & (table->count - 1)) == 0)
        table->items = base_resize(table->items, MAX(2 * table->count, 1), sizeof *table->items);
    ThreadStatus *added = &table->items[table->count++];
    memset(added, 0, offsetof(ThreadStatus, backtrace.frames));
    added->name = name;
    return added;
}

void format_threads_read_file(ThreadTable *table, const char *path, bool with_backtraces)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return;
    size_t size = with_backtraces ? sizeof(ThreadStatus) : offsetof(ThreadStatus, backtrace);
    ThreadStatus *entry = base_alloc(1, sizeof *entry);
    for (off_t at = 0; base_read_at(fd, entry, size, at); at += (off_t)sizeof *entry) {
        entry->is_located = entry->is_located && with_backtraces;
        if (entry->id)
            memcpy(put(table, entry->name), entry, size);
    }
    free(entry);
    close(fd);
}

bool format_threads_read_block(ThreadTable *table, const BlockFile *file, const BlockHeader *header)
{
    size_t count = header->size / sizeof(ThreadStatus);
    if (count == 0 || header->size % sizeof(ThreadStatus))
        return format_damage_to_errno(DAMAGE_CORRUPT);
    ThreadStatus *entries = base_alloc(count, sizeof *entries);
    bool is_read = format_block_read(file, header, entries);
    for (size_t i = 0; i < count && is_read; i++)
        *put(table, entries[i].name) = entries[i];
    free(entries);
    return is_read;
}

static void add_activity(ThreadTable *table, const Activity *activity)
{
    if (activity->state != ACTIVITY_UNUSED)
        put(table, activity->thread)->activity = *activity;
}

static void sanitize(ThreadStatus *thread, const RankStatus *status)
{
    format_activity_sanitize(&thread->activity);
    if (thread->wait >= WAIT_KINDS)
        thread->wait = WAIT_NONE;
    if (thread->located_call && thread->located_call != (uint32_t)status->calls)
        thread->is_located = false;
    if (thread->is_located)
        format_backtrace_sanitize(&thread->backtrace);
    else
        thread->has_holder = false;
}

static int by_name(const void *left, const void *right)
{
    uint64_t one = ((const ThreadStatus *)left)->name;
    uint64_t other = ((const ThreadStatus *)right)->name;
    return (one > other) - (one < other);
}

void format_threads_finish(ThreadTable *table, const RankStatus *status, uint32_t version)
{
    add_activity(table, &status->activity);
    for (size_t i = 0; i < COUNT_OF(status->format_1_activities) && version == 1; i++)
        add_activity(table, &status->format_1_activities[i]);
    for (size_t i = 0; i < table->count; i++)
        sanitize(&table->items[i], status);
    if (table->count > 1)
        qsort(table->items, table->count, sizeof *table->items, by_name);
}

bool format_threads_append(BlockFile *file, const ThreadTable *table)
{
    if (file->version == 1 || (table->count == 1 && !table->items[0].id))
        return true;
    for (ThreadStatus *it = table->items; it < table->items + table->count; it++)
        if (!it->is_located)
            memset(&it->backtrace, 0, sizeof it->backtrace);
    bool written = true;
    for (size_t at = 0; at < table->count && written; at += PER_BLOCK) {
        Column column = {.data = &table->items[at],
                         .size = MIN(table->count - at, PER_BLOCK) * sizeof *table->items};
        written = format_block_append(file, BLOCK_THREAD_TABLE, &column, 1);
    }
    return written;
}

void format_threads_free(ThreadTable *table)
{
    free(table->items);
    *table = (ThreadTable){0};
}
