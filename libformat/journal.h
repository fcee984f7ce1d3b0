/* What a record knows about files: the folder `files`, which all processes of the job share.
 *
 *     files/journal-HOST    what the processes of one host did to which path, appended as they go
 *     files/VERSION         a copy of one version of a file, named in 16 hexadecimal digits
 *     files/used            the bytes that the copies take
 *     files/incomplete      is there if something could not be noted
 *
 * A version is a path with a size and a time, so every rank that reads the same input comes to the
 * same name, and one copy serves the job. docs/format.md has the details.
 */
#ifndef LIBFORMAT_JOURNAL_H
#define LIBFORMAT_JOURNAL_H

#include <inttypes.h>
#include <stddef.h>

#include "libbase/path.h"

#define FILES_FOLDER_FORMAT "%s/files"
#define JOURNAL_PREFIX "journal-"
#define COPY_NAME_FORMAT "%016" PRIx64
#define FILES_INCOMPLETE "incomplete"

enum { DEFAULT_FILE_BUDGET = 512 << 20 };

/* These numbers are in records: add at the end. */
typedef enum {
    FILE_SEEN,     /* as the path was before this host first used it; a link's target follows */
    FILE_READ,     /* the run depends on the contents of this version, which it did not make */
    FILE_HANDED,   /* one process read this version, which another of the job had written */
    FILE_SOFTWARE, /* this version is a program, a library or part of an installed package */
    FILE_WRITTEN,
    FILE_UPDATED, /* it was opened for writing with what it held */
    FILE_REMOVED,
    FILE_LISTED,    /* names in the folder follow: each is a d_type, the name and a NUL */
    FILE_KEPT,      /* this version has a copy, whose CRC-32 is `sum` */
    FILE_DROPPED,   /* that copy has made way for another */
    FILE_BY_CHILD,  /* a rank's child wrote to this file, so no rank's digest covers it */
    FILE_BY_SCRIPT, /* the same for a wrapper script or the launcher */
    FILE_LEFT,      /* such a file when the command had ended; its digest follows, as text */
    FILE_MOVED,     /* the job renamed a folder to this path; its old path and a NUL follow */
    FILE_UNTOUCHED, /* it was opened for writing, and at the end it was still this version */
    FILE_USES
} FileUse;

typedef struct {
    int64_t size, mtime; /* the time is in nanoseconds since the epoch */
    uint32_t mode;       /* 0 if there is nothing at the path */
    uint32_t sum;        /* format_journal_fingerprint, for FILE_READ and FILE_HANDED */
} FileState;

/* The path and a NUL follow, and then whatever the use has, up to `size`. */
typedef struct {
    uint32_t crc;  /* of the rest of the entry */
    uint16_t size; /* of the whole entry */
    uint16_t use;
    uint64_t time; /* in nanoseconds since the epoch */
    FileState state;
} JournalHead;

enum { JOURNAL_MAX_ENTRY = sizeof(JournalHead) + 2 * PATH_MAX };

typedef struct {
    JournalHead head;
    const char *path;
    const char *extra;
    size_t extra_size;
} JournalEntry;

/* Who made what is at a path. These numbers are in records. */
typedef enum { ORIGIN_NONE, ORIGIN_OUTSIDE, ORIGIN_JOB } FileOrigin;

/* What a call found there. */
typedef struct {
    FileState state;
    uint64_t copy;   /* the version that was read, if the record may have a copy of it; or 0 */
    uint64_t origin; /* a FileOrigin */
} FileFinding;

/* A rank's answer (answer.h) to a call that opens or changes a file. */
typedef struct {
    int64_t result; /* 0, or a negated errno */
    FileFinding found;
} FileOutcome;

static inline FileState format_file_state(const struct stat *about)
{
    return (FileState){about->st_size, base_path_mtime(about), about->st_mode, 0};
}

uint64_t format_file_version(const char *path, const FileState *state);

/* A CRC-32 of the first `size` bytes; of more than 128 KiB, it takes evenly spread samples. */
uint32_t format_journal_fingerprint(long fd, int64_t size);

/* Fills in the entry's size and checksum. `out` has room for JOURNAL_MAX_ENTRY bytes. */
size_t format_journal_pack(JournalEntry *entry, uint8_t *out);

/* Absolute, with no empty name, "." or "..". Whoever restores a path relies on it leading nowhere
 * else than it says. */
bool format_path_is_canonical(const char *path);

/* False unless the bytes begin with a whole, sound entry, which then points into them. */
bool format_journal_unpack(const uint8_t *data, size_t size, JournalEntry *entry);

#endif
