#include "libformat/block.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>
#define ZLIB_CONST
#include <zlib.h>

#include "libbase/scratch.h"
#include "libbase/support.h"

static const char MAGIC[4] = {'M', 'P', 'R', 'R'};

enum { LEVEL = 5, WINDOW_BITS = 15, MEMORY_LEVEL = 8, SHORT_COLUMN = 256, SAMPLE = 4096 };

static uint32_t header_crc(const BlockHeader *header)
{
    return (uint32_t)crc32(0, (const Bytef *)header, offsetof(BlockHeader, header_crc));
}

static uLong sample_size(z_stream *zlib, const Column *column, int strategy)
{
    Bytef out[2 * SAMPLE];
    deflateReset(zlib);
    zlib->next_out = out;
    zlib->avail_out = sizeof out;
    deflateParams(zlib, LEVEL, strategy);
    zlib->next_in = column->data;
    zlib->avail_in = (uInt)MIN(column->size, SAMPLE);
    deflate(zlib, Z_FINISH);
    return zlib->total_out;
}

/* Looking for repeats in a column of random choices is slow and makes it larger. */
static int best_strategy(z_stream *zlib, const Column *column)
{
    if (column->size < SHORT_COLUMN)
        return Z_DEFAULT_STRATEGY;
    if (column->kind != COLUMN_ANY)
        return Z_RLE;
    uLong huffman = sample_size(zlib, column, Z_HUFFMAN_ONLY);
    return huffman < sample_size(zlib, column, Z_FILTERED) ? Z_HUFFMAN_ONLY : Z_FILTERED;
}

static voidpf take_for_zlib(voidpf context, uInt count, uInt size)
{
    (void)context;
    return base_scratch_take((size_t)count * size);
}

static void return_for_zlib(voidpf context, voidpf memory)
{
    (void)context;
    base_scratch_return(memory);
}

/* Returns the deflated size, or 0 on a failure. */
static size_t deflate_columns(const Column *columns, size_t count, Bytef *out, size_t room)
{
    z_stream zlib = {.zalloc = take_for_zlib, .zfree = return_for_zlib};
    if (deflateInit2(&zlib, LEVEL, Z_DEFLATED, WINDOW_BITS, MEMORY_LEVEL, Z_DEFAULT_STRATEGY) !=
        Z_OK)
        return 0;
    int *strategies = base_scratch_take(count * sizeof *strategies);
    for (size_t i = 0; i < count; i++)
        strategies[i] = best_strategy(&zlib, &columns[i]);

    deflateReset(&zlib);
    zlib.next_out = out;
    zlib.avail_out = (uInt)room;
    for (size_t i = 0; i < count; i++) {
        zlib.avail_in = 0;
        bool is_stored = columns[i].kind == COLUMN_RANDOM && columns[i].size >= SHORT_COLUMN;
        deflateParams(&zlib, is_stored ? Z_NO_COMPRESSION : LEVEL, strategies[i]);
        zlib.next_in = columns[i].data;
        zlib.avail_in = (uInt)columns[i].size;
        deflate(&zlib, columns[i].size < SHORT_COLUMN ? Z_NO_FLUSH : Z_BLOCK);
    }
    size_t size = deflate(&zlib, Z_FINISH) == Z_STREAM_END ? zlib.total_out : 0;
    deflateEnd(&zlib);
    base_scratch_return(strategies);
    return size;
}

/* CRC-32 would take longer than all else that is done to a block that is not deflated. */
static uint32_t stored_sum(const BlockHeader *header, const void *stored)
{
    return (uint32_t)(header->packing == PACKING_ZLIB ? crc32(0, stored, header->stored_size)
                                                      : XXH3_64bits(stored, header->stored_size));
}

/* The header has its type, packing and sizes. */
static bool append(BlockFile *file, BlockHeader *header, const void *stored)
{
    memcpy(header->magic, MAGIC, sizeof MAGIC);
    header->version = (uint16_t)(file->version ? file->version : FORMAT_VERSION);
    header->file_id = file->file_id;
    header->position = file->position;
    header->stored_sum = stored_sum(header, stored);
    header->header_crc = header_crc(header);

    size_t apart = stored == header + 1 ? 0 : header->stored_size;
    errno = E2BIG;
    bool written = header->stored_size && lseek(file->fd, file->offset, SEEK_SET) >= 0 &&
                   base_write_all(file->fd, header, sizeof *header + header->stored_size - apart) &&
                   base_write_all(file->fd, stored, apart);
    if (written) {
        file->position++;
        file->offset += (off_t)(sizeof *header + header->stored_size);
    }
    return written;
}

bool format_block_append_deflated(BlockFile *file, BlockType type, BlockHeader *header, size_t size,
                                  size_t stored_size)
{
    *header = (BlockHeader){
        .type = (uint8_t)type, .size = (uint32_t)size, .stored_size = (uint32_t)stored_size};
    return append(file, header, header + 1);
}

bool format_block_append_packed(BlockFile *file, BlockType type, Packing packing, size_t size,
                                const void *stored, size_t stored_size)
{
    BlockHeader header = {.type = (uint8_t)type,
                          .packing = (uint8_t)packing,
                          .size = (uint32_t)size,
                          .stored_size = (uint32_t)stored_size};
    return append(file, &header, stored);
}

static size_t room_for(size_t size)
{
    return MIN(2 * size + SHORT_COLUMN, BLOCK_MAX_SIZE);
}

bool format_block_append(BlockFile *file, BlockType type, const Column *columns, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += columns[i].size;
    size_t room = room_for(size);
    BlockHeader *header = base_scratch_take(sizeof *header + room);
    Bytef *stored = (Bytef *)(header + 1);
    size_t stored_size = size <= BLOCK_MAX_SIZE ? deflate_columns(columns, count, stored, room) : 0;
    bool written = format_block_append_deflated(file, type, header, size, stored_size);
    base_scratch_return(header);
    return written;
}

bool format_block_copy(const BlockFile *from, const BlockHeader *header, BlockFile *to)
{
    BlockHeader *copy = base_resize(NULL, 1, sizeof *copy + header->stored_size);
    bool read =
        base_read_at(from->fd, copy + 1, header->stored_size, from->offset - header->stored_size);
    bool written = read && format_block_append_deflated(to, header->type, copy, header->size,
                                                        header->stored_size);
    free(copy);
    return written;
}

static bool is_within_bounds(const BlockHeader *header)
{
    if (header->size > BLOCK_MAX_SIZE || header->stored_size > BLOCK_MAX_SIZE)
        return false;
    return header->packing == PACKING_ZLIB ||
           (header->packing < PACKING_COUNT && header->type >= BLOCK_FIRST_SECTION &&
            (header->packing != PACKING_NONE || header->size == header->stored_size));
}

bool format_block_next(BlockFile *file, BlockHeader *header)
{
    if (!base_read_at(file->fd, header, sizeof *header, file->offset))
        return false;
    if (memcmp(header->magic, MAGIC, sizeof MAGIC) != 0) {
        memcpy(header->magic, MAGIC, sizeof MAGIC);
        bool only_magic_is_wrong = header->header_crc == header_crc(header);
        return format_damage_to_errno(
            file->position == 0 && !only_magic_is_wrong ? DAMAGE_NOT_RECORD : DAMAGE_CORRUPT);
    }
    if (header->header_crc != header_crc(header))
        return format_damage_to_errno(DAMAGE_CORRUPT);
    if (header->version > FORMAT_VERSION)
        return format_damage_to_errno(DAMAGE_NEWER);
    if (!is_within_bounds(header))
        return format_damage_to_errno(DAMAGE_CORRUPT);
    if (file->position == 0) {
        file->file_id = header->file_id;
        file->version = header->version;
    }
    if (header->file_id != file->file_id || header->position != file->position)
        return format_damage_to_errno(DAMAGE_MIXED);
    file->position++;
    file->offset += (off_t)(sizeof *header + header->stored_size);
    return true;
}

static bool inflate_block(const BlockHeader *header, const Bytef *stored, void *data)
{
    z_stream zlib = {.next_in = stored,
                     .avail_in = header->stored_size,
                     .next_out = data,
                     .avail_out = header->size,
                     .zalloc = take_for_zlib,
                     .zfree = return_for_zlib};
    bool whole = inflateInit(&zlib) == Z_OK && inflate(&zlib, Z_FINISH) == Z_STREAM_END &&
                 zlib.total_out == header->size;
    inflateEnd(&zlib);
    return whole;
}

bool format_block_read_stored(const BlockFile *file, const BlockHeader *header, void *stored)
{
    return base_read_at(file->fd, stored, header->stored_size,
                        file->offset - header->stored_size) &&
           (stored_sum(header, stored) == header->stored_sum ||
            format_damage_to_errno(DAMAGE_CORRUPT));
}

bool format_block_read(const BlockFile *file, const BlockHeader *header, void *data)
{
    Bytef *stored = base_scratch_take(header->stored_size);
    bool read = format_block_read_stored(file, header, stored);
    if (read && data && !inflate_block(header, stored, data))
        read = format_damage_to_errno(DAMAGE_CORRUPT);
    base_scratch_return(stored);
    return read;
}

bool format_file_may_grow_to(off_t size)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= (rlim_t)size;
}
