#include "tools/util/unpack.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <zlib.h>

#include "libbase/support.h"
#include "libcontrol/tree_make.h"
#include "libformat/jobs.h"
#include "libformat/journal.h"
#include "tools/util/folder.h"
#include "tools/util/text.h"

enum { CHUNK = 1 << 16, LONGEST_NAME = 200, ENTRY_OVERHEAD = 4096 };

typedef struct {
    const char *path;
    const char *folder;
    gzFile compressed;
    struct archive *archive;
    unsigned long long entries, bytes; /* what the head allows, less what has come */
    int64_t inflatable;                /* the same, with tar's own bytes */
    char in[CHUNK], out[CHUNK];
} Unpacker;

static Words scratches, softwares, records;

/* Frees `why`, and returns false. */
static bool refuse(const Unpacker *unpacker, char *why)
{
    fprintf(stderr, "mpirr: cannot unpack %s: ", unpacker->path);
    tool_text_put(stderr, why);
    fputc('\n', stderr);
    return false;
}

static bool refuse_damaged(const Unpacker *unpacker)
{
    const char *why = archive_error_string(unpacker->archive);
    return refuse(unpacker, base_format("it is damaged, or is no pack (%s)", why ? why : "empty"));
}

static bool refuse_unwritten(const Unpacker *unpacker)
{
    return refuse(unpacker, base_format("cannot write in %s: %s; TMPDIR says where to unpack",
                                        unpacker->folder, strerror(errno)));
}

/* libarchive's own gzip filter does not compare the checksum. */
static la_ssize_t inflate_more(struct archive *archive, void *context, const void **data)
{
    Unpacker *unpacker = context;
    int error;
    int size = gzread(unpacker->compressed, unpacker->in, CHUNK);
    gzerror(unpacker->compressed, &error);
    *data = unpacker->in;
    if (error == Z_OK && (unpacker->inflatable -= size) >= 0)
        return size;
    archive_set_error(archive, EINVAL, "%s",
                      error == Z_OK          ? "it holds more than it says"
                      : error == Z_BUF_ERROR ? "it is cut short"
                                             : "its compressed data is corrupt");
    return -1;
}

static bool check_limits(const Unpacker *unpacker)
{
    if (unpacker->entries > PACK_MAX_ENTRIES || unpacker->bytes > PACK_MAX_BYTES)
        return refuse(
            unpacker,
            base_format("it has %llu entries and %llu bytes; the limits are %d and %d GiB",
                        unpacker->entries, unpacker->bytes, PACK_MAX_ENTRIES,
                        (int)(PACK_MAX_BYTES >> 30)));
    struct statvfs disk;
    if (statvfs(unpacker->folder, &disk) != 0 || !disk.f_blocks ||
        unpacker->bytes <= (uint64_t)disk.f_bavail * disk.f_frsize)
        return true;
    errno = ENOSPC;
    return refuse_unwritten(unpacker);
}

static bool read_number(char **text, const char *label, unsigned long long *number)
{
    if (strncmp(*text, label, strlen(label)) != 0)
        return false;
    *number = strtoull(*text + strlen(label), text, 10);
    return *(*text)++ == '\n';
}

static bool read_head(Unpacker *unpacker)
{
    struct archive_entry *entry;
    if (archive_read_support_format_tar(unpacker->archive) != ARCHIVE_OK ||
        archive_read_open(unpacker->archive, unpacker, NULL, inflate_more, NULL) != ARCHIVE_OK ||
        archive_read_next_header(unpacker->archive, &entry) != ARCHIVE_OK)
        return refuse_damaged(unpacker);
    const char *name = archive_entry_pathname(entry);
    char text[LONGEST_NAME] = "";
    char *at = text;
    unsigned long long format = 0;
    if (!name || strcmp(name, PACK_HEAD) != 0 ||
        archive_read_data(unpacker->archive, text, sizeof text - 1) < 0 ||
        !read_number(&at, "format ", &format) ||
        (format == 1 && (!read_number(&at, "entries ", &unpacker->entries) ||
                         !read_number(&at, "bytes ", &unpacker->bytes))))
        return refuse(unpacker, base_format("it is an archive, but 'mpirr pack' did not make it"));
    if (format != 1)
        return refuse(unpacker, base_format("it has format %llu; use a newer mpirr", format));
    if (!check_limits(unpacker))
        return false;
    unpacker->inflatable += (int64_t)(unpacker->bytes + unpacker->entries * ENTRY_OVERHEAD);
    return true;
}

static bool is_plain_name(const char *name)
{
    return *name && *name != '.' && !strchr(name, '/') && strlen(name) < LONGEST_NAME;
}

static bool is_allowed(const char *name)
{
    const char *in_files = base_path_below(name, PACK_RECORD "/files");
    const char *rest = in_files ? in_files : base_path_below(name, PACK_RECORD);
    if (!in_files && rest && *rest && format_jobs_number_of(rest + 1) > 1)
        rest = strchrnul(rest + 1, '/');
    return rest ? *rest && is_plain_name(rest + 1) : strcmp(name, PACK_NAMES) == 0;
}

static bool write_entry(Unpacker *unpacker, const char *name)
{
    char *path = base_format("%s/%s", unpacker->folder, name);
    base_path_make_parents(path, strlen(unpacker->folder), 0700);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    free(path);
    if (fd < 0)
        return errno == EEXIST ? refuse(unpacker, base_format("it holds %s twice", name))
                               : refuse_unwritten(unpacker);
    la_ssize_t size;
    while ((size = archive_read_data(unpacker->archive, unpacker->out, CHUNK)) > 0 &&
           base_write_all(fd, unpacker->out, (size_t)size))
        continue;
    if (close(fd) != 0 || size > 0)
        return refuse_unwritten(unpacker);
    return size == 0 || refuse_damaged(unpacker);
}

static bool take_entry(Unpacker *unpacker, struct archive_entry *entry)
{
    const char *name = archive_entry_pathname(entry);
    uint64_t size = (uint64_t)archive_entry_size(entry);
    if (!name || !is_allowed(name))
        return refuse(unpacker, base_format("no pack has the name '%.200s'", name ? name : ""));
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) ||
        archive_entry_sparse_count(entry))
        return refuse(unpacker, base_format("%s is not a plain file", name));
    if (unpacker->entries == 0 || size > unpacker->bytes)
        return refuse(unpacker, base_format("it holds more than it says"));
    unpacker->entries--;
    unpacker->bytes -= size;
    return write_entry(unpacker, name);
}

/* The checksum is at the very end, after tar's padding. */
static bool take_entries(Unpacker *unpacker)
{
    struct archive_entry *entry;
    int result;
    while ((result = archive_read_next_header(unpacker->archive, &entry)) == ARCHIVE_OK)
        if (!take_entry(unpacker, entry))
            return false;
    const void *data;
    la_ssize_t size = -1;
    while (result == ARCHIVE_EOF && (size = inflate_more(unpacker->archive, unpacker, &data)) > 0)
        continue;
    if (size < 0)
        return refuse_damaged(unpacker);
    return (!unpacker->entries && !unpacker->bytes) ||
           refuse(unpacker, base_format("it holds less than it says"));
}

/* Of two files that want one name, the first gets it. */
static bool add_name(const Unpacker *unpacker, const JournalEntry *entry, size_t *folders)
{
    if (!entry->extra_size || !is_plain_name(entry->extra))
        return refuse(unpacker, base_format("its list of names is damaged"));
    char *copy = base_format("%s/" PACK_RECORD "/files/%s", unpacker->folder, entry->extra);
    char *name = base_format("%s/software%s", unpacker->folder, entry->path);
    for (char *slash = name + strlen(unpacker->folder); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        *folders += mkdir(name, 0700) == 0;
        *slash = '/';
    }
    bool is_added = link(copy, name) == 0 || errno == EEXIST ||
                    (errno == ENOENT || errno == ENOTDIR
                         ? refuse(unpacker, base_format("its list of names is damaged"))
                         : refuse_unwritten(unpacker));
    free(name);
    free(copy);
    return is_added;
}

/* The list has the form of a journal, whose reader admits no path that climbs. */
static bool add_names(Unpacker *unpacker)
{
    char *path = base_format("%s/" PACK_NAMES, unpacker->folder);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    bool is_sound = true;
    size_t made = 0;
    JournalEntry entry;
    ssize_t size;
    for (off_t at = 0; is_sound && (size = pread(fd, unpacker->out, JOURNAL_MAX_ENTRY, at)) > 0;
         at += entry.head.size) {
        entry.head.size = 0;
        if (!format_journal_unpack((uint8_t *)unpacker->out, (size_t)size, &entry))
            is_sound = refuse(unpacker, base_format("its list of names is damaged"));
        else if (++made > PACK_MAX_ENTRIES)
            is_sound = refuse(unpacker, base_format("it has over %d names", PACK_MAX_ENTRIES));
        else
            is_sound = add_name(unpacker, &entry, &made);
    }
    if (fd >= 0)
        close(fd);
    return is_sound;
}

bool tool_pack_unpack(const char *path, const char *folder)
{
    Unpacker *unpacker = base_alloc(1, sizeof *unpacker);
    unpacker->path = path;
    unpacker->folder = folder;
    unpacker->inflatable = INT64_C(4) * CHUNK;
    unpacker->compressed = gzopen(path, "rbe");
    unpacker->archive = archive_read_new();
    bool is_whole = unpacker->compressed && unpacker->archive
                        ? read_head(unpacker) && take_entries(unpacker) && add_names(unpacker)
                        : refuse(unpacker, base_format("%s", strerror(errno)));
    archive_read_free(unpacker->archive);
    gzclose(unpacker->compressed);
    free(unpacker);
    return is_whole;
}

bool tool_pack_is_named(const char *path)
{
    struct stat about;
    bool is_file = stat(path, &about) == 0 && S_ISREG(about.st_mode);
    int fd = is_file ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    char magic[2];
    bool is_gzip = base_read_at(fd, magic, 2, 0) && memcmp(magic, "\x1f\x8b", 2) == 0;
    close(fd);
    return is_gzip;
}

/* What subcommands make is named after the record's folder, so that is named after the pack. */
static char *name_record(const char *path, const char *folder)
{
    const char *name = basename(path);
    char *plain = base_format("%s/" PACK_RECORD, folder);
    char *named = base_format("%s/%.*s", folder, (int)strcspn(name, "."), name);
    bool is_renamed = access(named, F_OK) != 0 && rename(plain, named) == 0;
    free(is_renamed ? plain : named);
    return is_renamed ? named : plain;
}

char *tool_pack_open(const char *path)
{
    char *folder = control_tree_make_scratch((unsigned)scratches.count);
    if (!folder)
        return NULL;
    tool_words_add(&scratches, folder);
    if (!tool_pack_unpack(path, folder))
        return NULL;
    tool_words_add(&softwares, base_format("%s/software", folder));
    mkdir(softwares.items[softwares.count - 1], 0700);
    tool_words_add(&records, name_record(path, folder));
    return records.items[records.count - 1];
}

void tool_pack_close_all(void)
{
    for (size_t i = 0; i < scratches.count; i++)
        tool_folder_remove(scratches.items[i]);
    tool_words_free(&scratches);
    tool_words_free(&softwares);
    tool_words_free(&records);
}

const char *tool_pack_software(void)
{
    return softwares.count ? softwares.items[0] : NULL;
}

/* A backtrace spells a library as the loader did, perhaps through a link or "..". */
char *tool_pack_locate(const char *path)
{
    for (size_t i = 0; *path && i < 2 * softwares.count; i++) {
        const char *folder = softwares.items[i % softwares.count];
        char *copy = i < softwares.count ? base_format("%s/root/%s", folder, path)
                                         : base_format("%s/lib/%s", folder, basename(path));
        if (access(copy, F_OK) == 0)
            return copy;
        free(copy);
    }
    return base_format("%s", path);
}
