#include "libformat/bulk.h"

#include <lz4.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "libbase/support.h"

enum { PLANES = 8, SAMPLE = 8 << 10 };

/* Packing must save this part of the size, since it takes longer than writing does. */
enum { LEAST_SAVING = 8 };

/* LZ4 then passes over short repeats, which save little and take most of its time. */
enum { ACCELERATION = 16 };

struct BulkPacker {
    LZ4_stream_t lz4; /* too large for a coroutine's stack */
    uint8_t *planes, *packed;
};

/* Two squares of 8 by 8 bytes, side by side, are transposed at once. */
typedef uint64_t Row __attribute__((vector_size(16)));

enum { WORDS_AT_ONCE = sizeof(Row) };

HOT void swap_corners(Row rows[PLANES], int side, uint64_t mask)
{
#pragma GCC unroll 8
    for (int i = 0; i < PLANES; i++) {
        if (i & side)
            continue;
        Row difference = ((rows[i] >> 8 * side) ^ rows[i + side]) & mask;
        rows[i] ^= difference << 8 * side;
        rows[i + side] ^= difference;
    }
}

HOT void transpose(Row rows[PLANES])
{
    swap_corners(rows, 1, 0x00ff00ff00ff00ffU);
    swap_corners(rows, 2, 0x0000ffff0000ffffU);
    swap_corners(rows, 4, 0x00000000ffffffffU);
}

HOT uint64_t word_at(const uint8_t *data, size_t place)
{
    uint64_t word;
    memcpy(&word, data + place * sizeof word, sizeof word);
    return word;
}

/* The bytes that are left over stay at the end, as they are. */
static size_t plane_size(size_t size)
{
    return size / PLANES / WORDS_AT_ONCE * WORDS_AT_ONCE;
}

static void sort_into_planes(const uint8_t *data, size_t size, uint8_t *planes)
{
    size_t words = plane_size(size);
    for (size_t at = 0; at < words; at += WORDS_AT_ONCE) {
        Row rows[PLANES];
#pragma GCC unroll 8
        for (size_t i = 0; i < PLANES; i++)
            rows[i] = (Row){word_at(data, at + i), word_at(data, at + PLANES + i)};
        transpose(rows);
#pragma GCC unroll 8
        for (size_t i = 0; i < PLANES; i++)
            memcpy(planes + i * words + at, &rows[i], sizeof(Row));
    }
    memcpy(planes + PLANES * words, data + PLANES * words, size - PLANES * words);
}

static void join_planes(const uint8_t *planes, size_t size, uint8_t *data)
{
    size_t words = plane_size(size);
    for (size_t at = 0; at < words; at += WORDS_AT_ONCE) {
        Row rows[PLANES];
#pragma GCC unroll 8
        for (size_t i = 0; i < PLANES; i++)
            memcpy(&rows[i], planes + i * words + at, sizeof(Row));
        transpose(rows);
#pragma GCC unroll 8
        for (size_t i = 0; i < PLANES; i++) {
            memcpy(data + (at + i) * PLANES, &(uint64_t){rows[i][0]}, PLANES);
            memcpy(data + (at + PLANES + i) * PLANES, &(uint64_t){rows[i][1]}, PLANES);
        }
    }
    memcpy(data + PLANES * words, planes + PLANES * words, size - PLANES * words);
}

BulkPacker *format_bulk_packer(size_t size)
{
    BulkPacker *packer = base_resize(NULL, 1, sizeof *packer + size + LZ4_COMPRESSBOUND(size));
    packer->planes = (uint8_t *)(packer + 1);
    packer->packed = packer->planes + size;
    return packer;
}

/* Returns the size of `packer->packed`. */
static size_t pack(BulkPacker *packer, Packing packing, const uint8_t *data, size_t size)
{
    if (packing == PACKING_PLANES) {
        sort_into_planes(data, size, packer->planes);
        data = packer->planes;
    }
    return (size_t)LZ4_compress_fast_extState(&packer->lz4, (const char *)data,
                                              (char *)packer->packed, (int)size,
                                              LZ4_compressBound((int)size), ACCELERATION);
}

static Packing best_packing(BulkPacker *packer, const uint8_t *data, size_t size)
{
    size_t sample = MIN(size, SAMPLE);
    data += (size - sample) / 2;
    size_t plain = pack(packer, PACKING_LZ4, data, sample);
    size_t sorted = pack(packer, PACKING_PLANES, data, sample);
    if (MIN(plain, sorted) >= sample - sample / LEAST_SAVING)
        return PACKING_NONE;
    return sorted < plain ? PACKING_PLANES : PACKING_LZ4;
}

bool format_bulk_append(BulkPacker *packer, BlockFile *file, BlockType type, const uint8_t *data,
                        size_t size)
{
    Packing packing = best_packing(packer, data, size);
    size_t packed_size = packing == PACKING_NONE ? size : pack(packer, packing, data, size);
    if (packed_size >= size)
        return format_block_append_packed(file, type, PACKING_NONE, size, data, size);
    return format_block_append_packed(file, type, packing, size, packer->packed, packed_size);
}

static bool unpack(const BlockHeader *header, const uint8_t *stored, uint8_t *data)
{
    return LZ4_decompress_safe((const char *)stored, (char *)data, (int)header->stored_size,
                               (int)header->size) == (int)header->size ||
           format_damage_to_errno(DAMAGE_CORRUPT);
}

bool format_bulk_read(const BlockFile *file, const BlockHeader *header, uint8_t *data)
{
    if (header->packing == PACKING_ZLIB)
        return format_block_read(file, header, data);
    if (header->packing == PACKING_NONE)
        return format_block_read_stored(file, header, data);
    uint8_t *stored = base_resize(NULL, 1, (size_t)header->stored_size + header->size + 1);
    uint8_t *unpacked = header->packing == PACKING_PLANES ? stored + header->stored_size : data;
    bool read = format_block_read_stored(file, header, stored) && unpack(header, stored, unpacked);
    if (read && header->packing == PACKING_PLANES)
        join_planes(unpacked, header->size, data);
    free(stored);
    return read;
}
