/* Holds a packed array against a plain one, for numbers of every width and any order of writes. */
#include "tools/analysis/packed.h"

#include <inttypes.h>
#include <stdlib.h>

enum { COUNT = 5 * PACKED_BLOCK + 17, WORD_BITS = 64, WIDEST_PACKED = 57 };

typedef struct {
    Packed packed;
    int64_t plain[COUNT];
    uint64_t least;
    unsigned width;
} Pair;

static uint64_t random_word(void)
{
    static uint64_t state = 1;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

static void set(Pair *pair, size_t index)
{
    uint64_t distance = pair->width ? random_word() >> (WORD_BITS - pair->width) : 0;
    pair->plain[index] = (int64_t)(pair->least + distance);
    analysis_packed_set(&pair->packed, index, pair->plain[index]);
}

static void compare(const Pair *pair, const char *when)
{
    for (size_t i = 0; i < COUNT; i++) {
        int64_t found = analysis_packed_get(&pair->packed, i);
        if (found != pair->plain[i])
            base_fatal("%u bits, %s: number %zu is %" PRId64 " and not %" PRId64, pair->width, when,
                       i, found, pair->plain[i]);
    }
}

static void require_packed(const Pair *pair, const char *when)
{
    for (size_t i = 0; i < COUNT / PACKED_BLOCK && pair->width <= WIDEST_PACKED; i++)
        if (pair->packed.blocks[i].width > pair->width)
            base_fatal("%u bits, %s: block %zu is wider", pair->width, when, i);
}

static void check(unsigned width, int64_t least)
{
    Pair pair = {.least = (uint64_t)least, .width = width};
    memset(pair.plain, 0xff, sizeof pair.plain);
    analysis_packed_reach(&pair.packed, COUNT - 1);
    compare(&pair, "never set");
    for (size_t i = 0; i < COUNT; i += 3)
        set(&pair, i);
    compare(&pair, "partly set");
    analysis_packed_settle(&pair.packed, 0, COUNT);
    compare(&pair, "partly set and settled");
    for (size_t i = COUNT; i-- > 0;)
        set(&pair, i);
    compare(&pair, "each set once");
    require_packed(&pair, "each set once");
    for (int i = 0; i < 3 * COUNT; i++)
        set(&pair, random_word() % COUNT);
    compare(&pair, "set at random");
    analysis_packed_settle(&pair.packed, 0, SIZE_MAX);
    compare(&pair, "set at random and settled");
    require_packed(&pair, "set at random and settled");
    PACKED_FREE(&pair.packed);
}

int main(void)
{
    static const int64_t leasts[] = {0, -1, -1000, INT64_MIN, INT64_C(1) << 61};
    for (unsigned width = 0; width <= WORD_BITS; width++)
        for (size_t i = 0; i < COUNT_OF(leasts); i++)
            check(width, leasts[i]);
    return EXIT_SUCCESS;
}
