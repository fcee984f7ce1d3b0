/* An array of numbers that takes only as many bits as they need.
 *
 * A trace has some thirty numbers for each message, and most are close to their neighbours: a rank
 * uses a few tags, and its times and call numbers rise slowly. So the array is cut into blocks,
 * each of which keeps its least number, and the others as distances from that:
 *
 *     5001, 5003, 5000, 5006    is    5000, and three bits each for 1, 3, 0, 6
 *
 * Reading takes constant time. Writing opens the block to 64 bits a number, and it is packed again
 * when it has had as many writes as it has numbers. Any order of writes is right, but the array
 * stays small only if each block's writes come close together.
 */
#ifndef TOOLS_ANALYSIS_PACKED_H
#define TOOLS_ANALYSIS_PACKED_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

#include "libbase/support.h"

enum { PACKED_BLOCK = 256 };

typedef struct {
    uint64_t *words; /* little-endian */
    uint64_t least, mask;
    uint32_t width;       /* bits for each number */
    uint32_t writes_left; /* 0 unless it is open */
} PackedBlock;

/* A zeroed one is empty. */
typedef struct {
    PackedBlock *blocks;
    size_t block_count;
} Packed;

/* Empties each of the arrays that its arguments point to. */
#define PACKED_FREE(...) analysis_packed_free((Packed *[]){__VA_ARGS__, NULL})
void analysis_packed_free(Packed *const *arrays);

/* Packs the open blocks that lie before `end`, from that of `first` on. */
void analysis_packed_settle(Packed *packed, size_t first, size_t end);

/* For the functions below. */
void analysis_packed_grow(Packed *packed, size_t index);
void analysis_packed_open_block(PackedBlock *block);
void analysis_packed_close_block(PackedBlock *block);

/* Makes the array long enough to have `index`. A number that was never set is -1. */
HOT void analysis_packed_reach(Packed *packed, size_t index)
{
    if (UNLIKELY(index / PACKED_BLOCK >= packed->block_count))
        analysis_packed_grow(packed, index);
}

HOT int64_t analysis_packed_get(const Packed *packed, size_t index)
{
    const PackedBlock *block = &packed->blocks[index / PACKED_BLOCK];
    size_t bit = index % PACKED_BLOCK * block->width;
    uint64_t word;
    memcpy(&word, (const char *)block->words + bit / 8, sizeof word);
    return (int64_t)(block->least + (le64toh(word) >> bit % 8 & block->mask));
}

/* The array grows if need be. */
HOT void analysis_packed_set(Packed *packed, size_t index, int64_t number)
{
    analysis_packed_reach(packed, index);
    PackedBlock *block = &packed->blocks[index / PACKED_BLOCK];
    if (UNLIKELY(!block->writes_left))
        analysis_packed_open_block(block);
    block->words[index % PACKED_BLOCK] = htole64((uint64_t)number);
    if (UNLIKELY(!--block->writes_left))
        analysis_packed_close_block(block);
}

/* For arrays of indices, where -1 reads as UINT32_MAX. */
HOT uint32_t analysis_packed_get_index(const Packed *packed, size_t index)
{
    return (uint32_t)analysis_packed_get(packed, index);
}

#endif
