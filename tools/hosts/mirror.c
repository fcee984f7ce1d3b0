#include "tools/hosts/mirror.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "libbase/support.h"
#include "libbase/table.h"

typedef struct {
    int32_t slot;
    uint32_t offset, size;
} Run;

typedef uint32_t __attribute__((may_alias)) Word;
typedef uint64_t __attribute__((may_alias)) Pair;

static void append(Patch *patch, const void *data, size_t size)
{
    patch->data = base_reserve(patch->data, &patch->capacity, patch->size + size, 1);
    memcpy(patch->data + patch->size, data, size);
    patch->size += size;
}

/* From the front, since a rank writes a state or a flag after what goes with it, and those come
 * first. No counter is read in two halves. */
static void copy_in_order(Pair *to, const Pair *from, size_t size)
{
    for (size_t i = 0; i < size / sizeof *to; i++)
        to[i] = __atomic_load_n(&from[i], __ATOMIC_ACQUIRE);
}

void hosts_mirror_compare(Patch *patch, const BoardSlot *slot, int number, void *known, size_t size)
{
    if (memcmp((const void *)slot, known, size) == 0)
        return;
    Pair copy[sizeof *slot / sizeof(Pair)];
    copy_in_order(copy, (const Pair *)slot, size);
    const Word *now = (const Word *)copy;
    const Word *before = known;
    for (size_t count = size / sizeof *now, first = 0; first < count; first++) {
        size_t end = first;
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult) */
        while (end < count && now[end] != before[end])
            end++;
        Run run = {number, (uint32_t)(first * sizeof *now),
                   (uint32_t)((end - first) * sizeof *now)};
        if (run.size) {
            append(patch, &run, sizeof run);
            append(patch, now + first, run.size);
        }
        first = end;
    }
    memcpy(known, copy, size);
}

void hosts_mirror_send(Patch *patch, Link *link)
{
    if (patch->size)
        hosts_link_send(link, MESSAGE_PATCH, patch->data, patch->size);
    patch->size = 0;
}

void hosts_mirror_apply(const Message *patch, MirrorFinder *find, void *context, size_t size)
{
    Run run;
    for (size_t at = 0; patch->size - at >= sizeof run; at += run.size) {
        memcpy(&run, patch->data + at, sizeof run);
        at += sizeof run;
        if (run.size > patch->size - at || (size_t)run.offset + run.size > sizeof(BoardSlot))
            return;
        BoardSlot *slot;
        char *known = find(context, run.slot, &slot);
        if (known)
            memcpy((char *)slot + run.offset, patch->data + at, run.size);
        if (known && run.offset < size)
            memcpy(known + run.offset, patch->data + at, MIN(run.size, size - run.offset));
    }
}

static int open_threads(const Board *board, int slot, int flags)
{
    char *path = base_format(BOARD_THREADS_FORMAT, control_board_path(board), slot);
    int fd = open(path, flags | O_CLOEXEC, 0600);
    free(path);
    return fd;
}

void hosts_mirror_send_threads(Link *link, const Board *board, int slot, SentThreads *sent)
{
    int fd = control_board_slot(board, slot)->has_thread_table ? open_threads(board, slot, O_RDONLY)
                                                               : -1;
    if (fd < 0)
        return;
    for (ThreadEntry entry = {.slot = slot}; base_read_at(
             fd, &entry.thread, sizeof entry.thread, (off_t)(entry.index * sizeof entry.thread));
         entry.index++) {
        size_t size =
            entry.thread.is_located ? sizeof entry : offsetof(ThreadEntry, thread.backtrace);
        uint64_t hash = base_key(0, &entry, size);
        sent->hashes = base_reserve(sent->hashes, &sent->capacity, entry.index + 1, sizeof hash);
        if (hash != sent->hashes[entry.index])
            hosts_link_send(link, MESSAGE_THREADS, &entry, size);
        sent->hashes[entry.index] = hash;
    }
    close(fd);
}

void hosts_mirror_apply_threads(const Message *message, MirrorFinder *find, void *context,
                                const Board *board)
{
    ThreadEntry entry = {.slot = -1};
    memcpy(&entry, message->data, MIN(message->size, sizeof entry));
    int fd = find(context, entry.slot, &(BoardSlot *){NULL})
                 ? open_threads(board, entry.slot, O_WRONLY | O_CREAT)
                 : -1;
    if (fd < 0)
        return;
    if (pwrite(fd, &entry.thread, sizeof entry.thread,
               (off_t)(entry.index * sizeof entry.thread)) != sizeof entry.thread)
        base_fatal("cannot write beside %s; set TMPDIR", control_board_path(board));
    close(fd);
}

double hosts_mirror_period(int slots)
{
    return MIN(0.02 + slots * 2e-5, 0.25);
}
