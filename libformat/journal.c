#include "libformat/journal.h"

#include <string.h>
#include <sys/param.h>
#include <zlib.h>

#include "libbase/kernel.h"
#include "libbase/table.h"

enum { SAMPLES = 32, SAMPLE_SIZE = 4096 };

uint64_t format_file_version(const char *path, const FileState *state)
{
    const int64_t stamp[] = {state->size, state->mtime};
    return base_key_of_text(base_key(0, stamp, sizeof stamp), path);
}

uint32_t format_journal_fingerprint(long fd, int64_t size)
{
    int64_t stride = MAX(SAMPLE_SIZE, (size - SAMPLE_SIZE) / (SAMPLES - 1));
    uint8_t sample[SAMPLE_SIZE];
    uLong sum = 0;
    for (int64_t i = 0; i < SAMPLES && i * stride < size; i++) {
        int64_t at = i == SAMPLES - 1 ? MAX(size - SAMPLE_SIZE, i * stride) : i * stride;
        long got = KERNEL(pread64, fd, sample, MIN(size - at, SAMPLE_SIZE), at);
        sum = crc32(sum, sample, (uInt)MAX(got, 0));
    }
    return (uint32_t)sum;
}

static uint32_t checksum(const uint8_t *entry, size_t size)
{
    return (uint32_t)crc32(0, entry + sizeof(uint32_t), (uInt)(size - sizeof(uint32_t)));
}

size_t format_journal_pack(JournalEntry *entry, uint8_t *out)
{
    uint8_t *end = mempcpy(out + sizeof entry->head, entry->path, strlen(entry->path) + 1);
    if (entry->extra_size)
        end = mempcpy(end, entry->extra, entry->extra_size);
    entry->head.size = (uint16_t)(end - out);
    memcpy(out, &entry->head, sizeof entry->head);
    entry->head.crc = checksum(out, entry->head.size);
    memcpy(out, &entry->head.crc, sizeof entry->head.crc);
    return entry->head.size;
}

bool format_path_is_canonical(const char *path)
{
    if (*path != '/')
        return false;
    for (const char *name = path + 1, *end; path[1]; name = end + 1) {
        end = strchrnul(name, '/');
        if (end - name <= 2 && strspn(name, ".") >= (size_t)(end - name))
            return false;
        if (!*end)
            break;
    }
    return true;
}

bool format_journal_unpack(const uint8_t *data, size_t size, JournalEntry *entry)
{
    JournalHead *head = &entry->head;
    if (size < sizeof *head)
        return false;
    memcpy(head, data, sizeof *head);
    if (head->size <= sizeof *head || head->size > MIN(size, JOURNAL_MAX_ENTRY) ||
        head->crc != checksum(data, head->size) || head->use >= FILE_USES || head->state.size < 0 ||
        data[head->size - 1] != '\0')
        return false;
    entry->path = (const char *)data + sizeof *head;
    entry->extra = entry->path + strlen(entry->path) + 1;
    entry->extra_size = (size_t)((const char *)data + head->size - entry->extra);
    return entry->extra - entry->path <= PATH_MAX && format_path_is_canonical(entry->path);
}
