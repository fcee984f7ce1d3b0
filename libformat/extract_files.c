#include "libformat/extract_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "libformat/answer.h"
#include "libformat/reading.h"

enum { SMALL_FILE = 64 << 10, SMALL_FILES_BUDGET = 1 << 20, CHUNK = 64 << 10 };

static uint64_t version_of(const JournalEntry *entry)
{
    return format_file_version(entry->path, &entry->head.state);
}

/* Another answer of that size would give a number that is no version. */
static void add_versions_read(Map *wanted, const RankFile *rank)
{
    Readings answers;
    format_readings_open_answers(&answers, rank);
    for (const Reading *reading; (reading = format_readings_next(&answers));) {
        FileOutcome outcome;
        if (reading->size != sizeof(AnswerHead) + sizeof outcome)
            continue;
        memcpy(&outcome, reading->entropy + sizeof(AnswerHead), sizeof outcome);
        base_map_put(wanted, outcome.found.copy, 0)->number = 1;
    }
    format_readings_close(&answers);
}

static void add_small_inputs(Map *wanted, const Inventory *inventory)
{
    int64_t room = SMALL_FILES_BUDGET;
    for (size_t i = 0; i < inventory->entry_count; i++) {
        const JournalEntry *entry = &inventory->entries[i];
        int64_t size = entry->head.state.size;
        if (entry->head.use == FILE_READ && size <= MIN(room, SMALL_FILE)) {
            base_map_put(wanted, version_of(entry), 0)->number = 1;
            room -= size;
        }
    }
}

static bool is_wanted(const Map *wanted, const PathHistory *history, const JournalEntry *entry)
{
    FileUse use = entry->head.use;
    if (use == FILE_KEPT && format_path_kept(history, &entry->head.state) != entry)
        return false;
    if (use == FILE_READ || use == FILE_HANDED || use == FILE_KEPT)
        return base_map_get(wanted, version_of(entry), 0);
    return use != FILE_DROPPED && (use != FILE_SOFTWARE || format_path_has(history, FILE_SEEN));
}

static bool put_head(Spool *spool, uint64_t version, uint64_t size)
{
    uint8_t head[2 * VARINT_MAX];
    return format_spool_put(spool, SECTION_FILES, head,
                            (size_t)(base_varint_put(base_varint_put(head, version), size) - head));
}

static bool put_copy(Spool *spool, const Inventory *inventory, const JournalEntry *kept)
{
    char *path = format_inventory_copy_path(inventory, kept);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    int64_t size = kept->head.state.size;
    bool is_put = fd >= 0 && put_head(spool, version_of(kept), (uint64_t)size);
    char data[CHUNK];
    for (int64_t done = 0; is_put && done < size; done += CHUNK) {
        size_t part = (size_t)MIN(size - done, CHUNK);
        is_put = base_read_at(fd, data, part, done) &&
                 format_spool_put(spool, SECTION_FILES, data, part);
    }
    if (fd >= 0)
        close(fd);
    return is_put;
}

bool format_extract_add_files(Spool *spool, const Inventory *inventory, const RankFile *rank)
{
    Map wanted = {0};
    add_versions_read(&wanted, rank);
    add_small_inputs(&wanted, inventory);
    JournalEntry *chosen = base_alloc(inventory->entry_count, sizeof *chosen);
    size_t count = 0;
    uint64_t size = 0;
    for (const PathHistory *it = inventory->paths; it < inventory->paths + inventory->path_count;
         it++) {
        for (const JournalEntry *entry = it->entries; entry < it->entries + it->count; entry++) {
            if (is_wanted(&wanted, it, entry)) {
                chosen[count++] = *entry;
                size += entry->head.size;
            }
        }
    }
    bool is_put = count == 0 || put_head(spool, 0, size);
    uint8_t bytes[JOURNAL_MAX_ENTRY];
    for (size_t i = 0; is_put && i < count; i++)
        is_put =
            format_spool_put(spool, SECTION_FILES, bytes, format_journal_pack(&chosen[i], bytes));
    for (size_t i = 0; is_put && i < count; i++)
        is_put = chosen[i].head.use != FILE_KEPT || put_copy(spool, inventory, &chosen[i]);
    free(chosen);
    base_map_clear(&wanted);
    return is_put;
}

static bool unpack_part(SectionReader *reader, const char *folder)
{
    uint64_t version;
    uint64_t size;
    errno = ENODATA;
    if (!format_section_get_number(reader, &version) || !format_section_get_number(reader, &size))
        return false;
    char *path = version ? base_format("%s/" COPY_NAME_FORMAT, folder, version)
                         : base_format("%s/" JOURNAL_PREFIX "extract", folder);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    free(path);
    bool is_whole = fd >= 0;
    char data[CHUNK];
    for (size_t part; is_whole && (part = MIN(size, CHUNK)); size -= part)
        is_whole = format_section_get(reader, data, part) && base_write_all(fd, data, part);
    return fd >= 0 && close(fd) == 0 && is_whole;
}

bool format_extract_unpack_files(const RankFile *extract, const char *folder)
{
    SectionReader reader;
    format_section_open(&reader, extract, SECTION_FILES);
    bool is_whole = mkdir(folder, 0700) == 0;
    while (is_whole && format_section_fill(&reader, 1))
        is_whole = unpack_part(&reader, folder);
    format_section_close(&reader);
    return is_whole;
}
