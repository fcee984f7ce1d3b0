#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "tools/launch/job.h"
#include "tools/pack/pack.h"
#include "tools/util/terminal.h"
#include "tools/util/unpack.h"

enum { CHUNK = 1 << 16 };

static bool fail(const Pack *pack, struct archive *archive)
{
    errno = archive_errno(archive) > 0 ? archive_errno(archive) : EIO;
    return tool_draft_fail(&pack->draft);
}

static bool begin_entry(const Pack *pack, struct archive *archive, const char *name, int64_t size)
{
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | 0600);
    archive_entry_set_size(entry, size);
    archive_entry_set_mtime(entry, time(NULL), 0);
    bool is_begun = archive_write_header(archive, entry) == ARCHIVE_OK || fail(pack, archive);
    archive_entry_free(entry);
    return is_begun;
}

static bool write_data(const Pack *pack, struct archive *archive, const void *data, size_t size)
{
    if (tool_job_interruption()) {
        base_remark("interrupted; no pack was made");
        return false;
    }
    return archive_write_data(archive, data, size) == (la_ssize_t)size || fail(pack, archive);
}

static bool write_head(const Pack *pack, struct archive *archive)
{
    unsigned long long bytes = 0;
    for (size_t i = 0; i < pack->entry_count; i++)
        bytes += (uint64_t)pack->entries[i].size;
    if (pack->entry_count > PACK_MAX_ENTRIES || bytes > PACK_MAX_BYTES) {
        base_remark("%s: it would have %zu entries and %llu bytes; the limits are %d and %d GiB",
                    pack->draft.failure, pack->entry_count, bytes, PACK_MAX_ENTRIES,
                    (int)(PACK_MAX_BYTES >> 30));
        return false;
    }
    char *head = base_format(PACK_HEAD_FORMAT, (unsigned long long)pack->entry_count, bytes);
    bool is_written = begin_entry(pack, archive, PACK_HEAD, (int64_t)strlen(head)) &&
                      write_data(pack, archive, head, strlen(head));
    free(head);
    return is_written;
}

static bool write_file(const Pack *pack, struct archive *archive, const PackEntry *entry)
{
    static uint8_t chunk[CHUNK];
    int fd = open(entry->source, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool is_read = fd >= 0;
    bool is_written = !is_read || begin_entry(pack, archive, entry->name, entry->size);
    for (int64_t at = 0; is_read && is_written && at < entry->size; at += CHUNK) {
        size_t size = (size_t)MIN(entry->size - at, CHUNK);
        is_read = base_read_at(fd, chunk, size, at);
        is_written = !is_read || write_data(pack, archive, chunk, size);
    }
    struct stat now;
    bool is_same = is_read && fstat(fd, &now) == 0 && now.st_size == entry->found.st_size &&
                   base_path_mtime(&now) == base_path_mtime(&entry->found);
    if (is_written && !is_same)
        base_remark("cannot pack %s: %s", entry->source,
                    is_read ? "it changed meanwhile" : strerror(errno));
    if (fd >= 0)
        close(fd);
    return is_written && is_same;
}

bool pack_archive_write(const Pack *pack, const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return tool_draft_fail(&pack->draft);
    struct archive *archive = archive_write_new();
    bool is_written = ((archive_write_set_format_gnutar(archive) == ARCHIVE_OK &&
                        archive_write_add_filter_gzip(archive) == ARCHIVE_OK &&
                        archive_write_open_fd(archive, fd) == ARCHIVE_OK) ||
                       fail(pack, archive)) &&
                      write_head(pack, archive);
    for (size_t i = 0; is_written && i < pack->entry_count; i++) {
        tool_progress("packing", i, pack->entry_count);
        is_written = write_file(pack, archive, &pack->entries[i]);
    }
    tool_progress_end();
    is_written = is_written && (archive_write_close(archive) == ARCHIVE_OK || fail(pack, archive));
    /* Otherwise the rest of an unfinished entry would be filled with zeros. */
    if (!is_written)
        archive_write_fail(archive);
    archive_write_free(archive);
    return (close(fd) == 0 || !is_written || tool_draft_fail(&pack->draft)) && is_written;
}
