#include "tools/reverse/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libbase/map.h"
#include "libbase/support.h"
#include "tools/util/folder.h"

enum { CHUNK_BYTES = 1 << 20 };

/* An event is this, and then its effects. */
typedef struct {
    uint64_t size, fingerprint;
} EventHeader;

static struct {
    int file;
    uint8_t *event; /* the one that is being written or read */
    size_t size, capacity;
    Map kept; /* descriptors, by device and inode */
} journal;

static uint64_t fingerprint(const Registers *registers)
{
    return base_hash(base_hash(registers->rip, registers->rsp),
                     base_hash(registers->orig_rax, registers->rdi));
}

void reverse_log_reset(void)
{
    if (journal.file)
        close(journal.file);
    char *path = base_format("%s/mpirr-log-XXXXXX", tool_folder_temporary());
    journal.file = mkostemp(path, O_CLOEXEC);
    if (journal.file < 0)
        base_fatal("cannot create a file in %s: %s", tool_folder_temporary(), strerror(errno));
    unlink(path);
    free(path);
    for (size_t i = 0; i < journal.kept.capacity; i++)
        if (journal.kept.entries[i].number)
            close((int)journal.kept.entries[i].number);
    base_map_clear(&journal.kept);
}

static void *room(size_t size)
{
    journal.event = base_reserve(journal.event, &journal.capacity, journal.size + size, 1);
    return journal.event + journal.size;
}

static size_t whole_size(const Effect *effect)
{
    return sizeof *effect + roundup(effect->size, sizeof(uint64_t));
}

void reverse_log_begin(const Process *live)
{
    journal.size = 0;
    *(EventHeader *)room(sizeof(EventHeader)) = (EventHeader){0, fingerprint(&live->registers)};
    journal.size = sizeof(EventHeader);
}

void reverse_log_add(EffectKind kind, uint64_t number, const void *data, size_t size)
{
    Effect *effect = room(2 * sizeof *effect + size);
    *effect = (Effect){kind, number, size};
    if (size)
        memcpy(effect + 1, data, size);
    journal.size += whole_size(effect);
}

void reverse_log_add_memory(const Process *live, uint64_t address, uint64_t size)
{
    for (uint64_t done = 0; done < size;) {
        size_t wanted = MIN(size - done, CHUNK_BYTES);
        Effect *effect = room(2 * sizeof *effect + wanted);
        size_t got = reverse_process_read(live, address + done, effect + 1, wanted);
        *effect = (Effect){EFFECT_WRITE, address + done, got};
        journal.size += got ? whole_size(effect) : 0;
        done = got < wanted ? size : done + got;
    }
}

void reverse_log_end(Process *live)
{
    reverse_log_add(EFFECT_REGISTERS, 0, &live->registers, sizeof live->registers);
    ((EventHeader *)journal.event)->size = journal.size - sizeof(EventHeader);
    if (!base_write_all(journal.file, journal.event, journal.size))
        base_fatal("cannot log the rank's system calls in %s: %s; set TMPDIR to another folder",
                   tool_folder_temporary(), strerror(errno));
    live->events++;
    live->log_offset += journal.size;
}

int reverse_log_keep_file(const Process *live, int descriptor)
{
    char *path = base_format("/proc/%d/fd/%d", live->running, descriptor);
    struct stat about;
    int kept = -1;
    if (stat(path, &about) == 0 && S_ISREG(about.st_mode)) {
        kept = (int)(uintptr_t)base_map_get(&journal.kept, about.st_dev, about.st_ino);
        if (!kept && (kept = open(path, O_RDONLY | O_CLOEXEC)) > 0)
            base_map_put(&journal.kept, about.st_dev, about.st_ino)->number = (uintptr_t)kept;
    }
    free(path);
    return kept;
}

bool reverse_log_replay(Process *copy, bool (*apply)(Process *, const Effect *, const void *data))
{
    EventHeader header;
    off_t offset = (off_t)copy->log_offset;
    journal.size = 0;
    if (!base_read_at(journal.file, &header, sizeof header, offset) ||
        header.fingerprint != fingerprint(&copy->registers) ||
        !base_read_at(journal.file, room(header.size), header.size, offset + (off_t)sizeof header))
        return false;
    copy->events++;
    copy->log_offset += sizeof header + header.size;
    for (size_t at = 0; at < header.size;) {
        const Effect *effect = (const Effect *)(journal.event + at);
        if (!apply(copy, effect, effect + 1))
            return false;
        at += whole_size(effect);
    }
    return true;
}
