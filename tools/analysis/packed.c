#include "tools/analysis/packed.h"

#include <stdlib.h>
#include <sys/param.h>

#include "tools/analysis/grow.h"

/* A number is read with one load of a word from the byte where it begins. */
enum { WORD_BITS = 64, WIDEST_SHIFTED = WORD_BITS - 7 };

/* The words of every block whose numbers are all equal. */
static uint64_t no_words[1];

static void free_words(const PackedBlock *block)
{
    if (block->width)
        free(block->words);
}

void analysis_packed_free(Packed *const *arrays)
{
    for (Packed *packed; (packed = *arrays); arrays++) {
        for (size_t i = 0; i < packed->block_count; i++)
            free_words(&packed->blocks[i]);
        free(packed->blocks);
        *packed = (Packed){0};
    }
}

void analysis_packed_grow(Packed *packed, size_t index)
{
    while (packed->block_count <= index / PACKED_BLOCK)
        ANALYSIS_APPEND(packed->blocks, packed->block_count,
                        (PackedBlock){.words = no_words, .least = UINT64_MAX});
}

void analysis_packed_open_block(PackedBlock *block)
{
    PackedBlock closed = *block;
    uint64_t *words = base_resize(NULL, PACKED_BLOCK, sizeof *words);
    if (!closed.width && closed.least == UINT64_MAX)
        memset(words, 0xff, PACKED_BLOCK * sizeof *words);
    else
        for (size_t i = 0; i < PACKED_BLOCK; i++)
            words[i] = htole64((uint64_t)analysis_packed_get(&(Packed){&closed, 1}, i));
    free_words(&closed);
    *block = (PackedBlock){words, 0, UINT64_MAX, WORD_BITS, PACKED_BLOCK};
}

static bool are_all_equal(const uint64_t *numbers)
{
    return memcmp(numbers, numbers + 1, (PACKED_BLOCK - 1) * sizeof *numbers) == 0;
}

/* One more word than the bits fill lets the last number be loaded like the others. */
static uint64_t *pack(const uint64_t *numbers, uint64_t least, uint32_t width)
{
    uint64_t *words = base_resize(NULL, PACKED_BLOCK / WORD_BITS * width + 1, sizeof *words);
    uint64_t *next = words;
    uint64_t word = 0;
    uint32_t used = 0;
    for (size_t i = 0; i < PACKED_BLOCK; i++) {
        uint64_t distance = le64toh(numbers[i]) - least;
        word |= distance << used;
        used += width;
        if (used >= WORD_BITS) {
            *next++ = htole64(word);
            used -= WORD_BITS;
            word = distance >> (width - used);
        }
    }
    *next = 0;
    return words;
}

void analysis_packed_close_block(PackedBlock *block)
{
    uint64_t *numbers = block->words;
    block->writes_left = 0;
    if (are_all_equal(numbers)) {
        *block = (PackedBlock){.words = no_words, .least = le64toh(numbers[0])};
        free(numbers);
        return;
    }
    int64_t least = INT64_MAX;
    int64_t most = INT64_MIN;
    for (size_t i = 0; i < PACKED_BLOCK; i++) {
        int64_t number = (int64_t)le64toh(numbers[i]);
        least = MIN(least, number);
        most = MAX(most, number);
    }
    uint32_t width = WORD_BITS - (uint32_t)__builtin_clzll((uint64_t)most - (uint64_t)least);
    if (width > WIDEST_SHIFTED)
        return;
    *block = (PackedBlock){pack(numbers, (uint64_t)least, width), (uint64_t)least,
                           (UINT64_C(1) << width) - 1, width, 0};
    free(numbers);
}

void analysis_packed_settle(Packed *packed, size_t first, size_t end)
{
    for (size_t i = first / PACKED_BLOCK; i < MIN(end / PACKED_BLOCK, packed->block_count); i++)
        if (packed->blocks[i].writes_left)
            analysis_packed_close_block(&packed->blocks[i]);
}
