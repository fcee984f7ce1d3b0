#include "libformat/entries.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "libbase/support.h"

enum {
    FULL = 1 << 18,
    LONGEST = 1 + ENTRY_MAX_FIELDS * VARINT_MAX + ENTRY_MAX_TEXTS * (ENTRY_MAX_TEXT + 1),
};

#define FIELDS(member) (sizeof((Entry *)0)->member / sizeof(int64_t))

static const struct {
    uint8_t fields, texts;
} layouts[ENTRY_KINDS] = {
    [ENTRY_END] = {FIELDS(end), 0},
    [ENTRY_SITE] = {FIELDS(site), TEXT_BUILD_ID + 1},
    [ENTRY_COMM] = {FIELDS(comm), TEXT_NAME + 1},
    [ENTRY_SET] = {FIELDS(set), 0},
    [ENTRY_MEMBERS] = {FIELDS(members), 0},
    [ENTRY_SEND] = {FIELDS(send), 0},
    [ENTRY_RECEIVE] = {FIELDS(receive), 0},
    [ENTRY_COLLECTIVE] = {FIELDS(collective), 0},
    [ENTRY_DONE] = {FIELDS(done), 0},
    [ENTRY_CANCEL] = {FIELDS(cancel), 0},
    [ENTRY_CALL] = {FIELDS(call), 0},
    [ENTRY_PLACE] = {FIELDS(place), TEXT_FUNCTION + 1},
};

void format_entries_create(EntryWriter *writer, const char *path, Meta *meta)
{
    *writer = (EntryWriter){.buffer = base_alloc(FULL + LONGEST, 1),
                            .block = base_alloc(sizeof(BlockHeader) + BLOCK_MAX_SIZE, 1),
                            .zlib = base_alloc(1, sizeof(z_stream))};
    if (deflateInit(writer->zlib, Z_BEST_SPEED) != Z_OK)
        base_fatal("out of memory");
    format_meta_add_number(meta, "trace_version", TRACE_VERSION);
    writer->file.fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (writer->file.fd < 0 || !format_meta_append(&writer->file, meta))
        writer->error = errno;
}

static void flush(EntryWriter *writer)
{
    z_stream *zlib = writer->zlib;
    deflateReset(zlib);
    zlib->next_in = writer->buffer;
    zlib->avail_in = (uInt)writer->used;
    zlib->next_out = (Bytef *)(writer->block + 1);
    zlib->avail_out = BLOCK_MAX_SIZE;
    size_t stored_size = deflate(zlib, Z_FINISH) == Z_STREAM_END ? zlib->total_out : 0;
    if (!writer->error && !format_block_append_deflated(&writer->file, (BlockType)BLOCK_ENTRIES,
                                                        writer->block, writer->used, stored_size))
        writer->error = errno;
    writer->used = 0;
}

void format_entries_write(EntryWriter *writer, const Entry *entry)
{
    if (writer->used >= FULL)
        flush(writer);
    uint8_t *out = writer->buffer + writer->used;
    *out++ = (uint8_t)entry->kind;
    for (int i = 0; i < layouts[entry->kind].fields; i++)
        out = base_varint_put(out, base_zigzag((uint64_t)entry->fields[i]));
    for (int i = 0; i < layouts[entry->kind].texts; i++) {
        const char *text = entry->texts[i] ? entry->texts[i] : "";
        out = mempcpy(out, text, strnlen(text, ENTRY_MAX_TEXT));
        *out++ = 0;
    }
    writer->used = (size_t)(out - writer->buffer);
}

bool format_entries_finish(EntryWriter *writer, bool unfinished)
{
    format_entries_write(writer, &(Entry){.kind = ENTRY_END, .end = {unfinished}});
    flush(writer);
    if (writer->file.fd >= 0 && close(writer->file.fd) != 0 && !writer->error)
        writer->error = errno;
    errno = writer->error;
    return !writer->error;
}

void format_entries_free(EntryWriter *writer)
{
    deflateEnd(writer->zlib);
    free(writer->zlib);
    free(writer->block);
    free(writer->buffer);
}

bool format_entries_open(EntryReader *reader, const char *path)
{
    *reader = (EntryReader){.buffer = base_resize(NULL, BLOCK_MAX_SIZE, 1)};
    reader->file.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    BlockHeader header;
    return reader->file.fd >= 0 && format_block_next(&reader->file, &header) &&
           header.type == BLOCK_META && format_meta_read(&reader->file, &header, &reader->meta) &&
           format_meta_number(&reader->meta, "trace_version", 0) == TRACE_VERSION;
}

static bool refill(EntryReader *reader)
{
    BlockHeader header;
    if (!format_block_next(&reader->file, &header) || header.type != BLOCK_ENTRIES ||
        !format_block_read(&reader->file, &header, reader->buffer))
        return false;
    reader->left = (Bytes){.at = reader->buffer, .end = reader->buffer + header.size};
    return true;
}

bool format_entries_read(EntryReader *reader, Entry *entry)
{
    if (reader->left.at == reader->left.end && !refill(reader))
        return false;
    Bytes in = reader->left;
    uint8_t kind = base_byte_get(&in);
    if (kind >= ENTRY_KINDS)
        return false;
    entry->kind = kind;
    for (int i = 0; i < layouts[kind].fields; i++)
        entry->fields[i] = (int64_t)base_unzigzag(base_varint_get(&in));
    for (int i = 0; i < layouts[kind].texts; i++) {
        const uint8_t *end = memchr(in.at, 0, (size_t)(in.end - in.at));
        if (!end)
            return false;
        entry->texts[i] = (const char *)in.at;
        in.at = end + 1;
    }
    reader->left = in;
    return !in.failed;
}

void format_entries_close(EntryReader *reader)
{
    if (reader->file.fd >= 0)
        close(reader->file.fd);
    format_meta_free(&reader->meta);
    free(reader->buffer);
}
