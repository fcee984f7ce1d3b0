/* The files of a trace: a meta block, and then blocks of entries. docs/trace.md specifies them.
 *
 * A file is whole only if it ends with ENTRY_END, so one that was cut short is never taken for a
 * shorter run.
 */
#ifndef LIBFORMAT_ENTRIES_H
#define LIBFORMAT_ENTRIES_H

#include "libformat/meta.h"
#include "libbase/varint.h"

#define TRACE_RANK_FORMAT "%s/rank-%d.trace"
#define TRACE_INDEX_FORMAT "%s/index"

enum { TRACE_VERSION = 1, BLOCK_ENTRIES = 32 };
enum { ENTRY_MAX_FIELDS = 8, ENTRY_MAX_TEXTS = 4, ENTRY_MAX_TEXT = 4096 };

/* These numbers are in traces. */
typedef enum {
    ENTRY_END,
    ENTRY_SITE,
    ENTRY_COMM,
    ENTRY_SET,
    ENTRY_MEMBERS, /* of the latest communicator or set */
    ENTRY_SEND,
    ENTRY_RECEIVE,
    ENTRY_COLLECTIVE,
    ENTRY_DONE,
    ENTRY_CANCEL,
    ENTRY_CALL, /* comes after the entries for what it did */
    ENTRY_PLACE,
    ENTRY_KINDS
} EntryKind;

enum {
    SITE_POLLS = 1 << 0,   /* stands for a run of polls that failed */
    SITE_RESUMED = 1 << 1, /* the rest of a call that another thread or a callback interrupted */
    SITE_CHOICE = 1 << 2,  /* an -any or -some call that had several active requests */
};

enum {
    RECEIVE_PROBE = 1 << 0, /* saw its message and left it for a later receive */
    RECEIVE_CANCELLED = 1 << 1,
};

typedef enum { DONE_SEND, DONE_RECEIVE, DONE_COLLECTIVE, DONE_KINDS } DoneKind;

enum { TEXT_MODULE, TEXT_BUILD_ID, TEXT_FILE, TEXT_FUNCTION, TEXT_NAME = 0 };

/* Ranks are world ranks. `back` counts back through the entries of one kind: 0 is the latest. */
typedef struct {
    EntryKind kind;
    union {
        int64_t fields[ENTRY_MAX_FIELDS];
        struct {
            int64_t unfinished;
        } end;
        struct {
            int64_t call, flags, thread, address;
        } site;
        struct {
            int64_t size, remote_size;
        } comm;
        struct {
            int64_t size;
        } set;
        struct {
            int64_t first, stride, count;
        } members;
        struct {
            int64_t comm, receiver, tag, bytes, synchronous;
        } send;
        struct {
            int64_t comm, source, tag, flags, sender, sent_tag, room, event;
        } receive;
        struct {
            int64_t comm, series, root, sources, sent, received;
        } collective;
        struct {
            int64_t kind, back, bytes;
        } done;
        struct {
            int64_t back;
        } cancel;
        struct {
            int64_t site, gap, duration, events;
        } call;
        struct {
            int64_t address, line;
        } place;
    };
    const char *texts[ENTRY_MAX_TEXTS]; /* NULL is written as empty */
} Entry;

/* Writing and finishing never allocate, because a rank that crashed inside malloc must do both. */
typedef struct {
    BlockFile file;
    uint8_t *buffer;
    size_t used;
    BlockHeader *block;
    struct z_stream_s *zlib;
    int error; /* the first errno, after which nothing more is written */
} EntryWriter;

/* Creates the file, and adds the key "trace_version" to `meta`. Errors wait for the close. */
void format_entries_create(EntryWriter *writer, const char *path, Meta *meta);
void format_entries_write(EntryWriter *writer, const Entry *entry);

/* Writes ENTRY_END. False if anything went wrong, with errno set. */
bool format_entries_finish(EntryWriter *writer, bool unfinished);
void format_entries_free(EntryWriter *writer);

typedef struct {
    Meta meta;
    BlockFile file;
    uint8_t *buffer;
    Bytes left;
} EntryReader;

/* False unless it is a trace file of this version. It must be closed either way. */
bool format_entries_open(EntryReader *reader, const char *path);

/* False at damage or past the end. The texts last until the next call. */
bool format_entries_read(EntryReader *reader, Entry *entry);
void format_entries_close(EntryReader *reader);

#endif
