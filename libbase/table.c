#include "libbase/table.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "libbase/spare.h"
#include "libbase/support.h"

enum { FIRST_LEVEL_SLOTS = 512, PROBES = 8 };

void *base_pages(size_t size)
{
    void *memory = base_spare_pages(size);
    if (!memory)
        base_out_of_memory();
    return memory;
}

/* The finaliser of SplitMix64. */
static uint64_t scramble(uint64_t value)
{
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9U;
    value = (value ^ value >> 27) * 0x94d049bb133111ebU;
    return value ^ value >> 31;
}

uint64_t base_key(uint64_t seed, const void *data, size_t size)
{
    uint64_t key = scramble(scramble(seed) + size + 1);
    for (size_t done = 0; done < size; done += sizeof key) {
        uint64_t word = 0;
        memcpy(&word, (const char *)data + done,
               size - done < sizeof word ? size - done : sizeof word);
        key = scramble(key ^ word);
    }
    return key;
}

uint64_t base_key_of_text(uint64_t seed, const char *text)
{
    return base_key(seed, text, strlen(text));
}

static TableSlot *add_level(TableSlot *_Atomic *level, size_t count)
{
    TableSlot *slots = base_pages(count * sizeof *slots);
    TableSlot *others = NULL;
    if (atomic_compare_exchange_strong(level, &others, slots))
        return slots;
    munmap(slots, count * sizeof *slots);
    return others;
}

/* A key goes into the first empty slot on its way, so a search ends there too. */
static TableSlot *search(Table *table, uint64_t key, bool adds, bool *is_new)
{
    key += !key;
    size_t count = FIRST_LEVEL_SLOTS;
    for (size_t level = 0; level < COUNT_OF(table->levels); level++, count *= 4) {
        TableSlot *slots = table->levels[level];
        if (!slots && !adds)
            return NULL;
        slots = slots ? slots : add_level(&table->levels[level], count);
        for (size_t i = 0; i < PROBES; i++) {
            TableSlot *slot = &slots[((key >> level) + i) & (count - 1)];
            uint64_t found = slot->key;
            if (!found && !adds)
                return NULL;
            *is_new = !found && atomic_compare_exchange_strong(&slot->key, &found, key);
            if (*is_new || found == key)
                return slot;
        }
    }
    base_out_of_memory();
}

TableSlot *base_table_find(Table *table, uint64_t key)
{
    return search(table, key, false, &(bool){0});
}

TableSlot *base_table_put(Table *table, uint64_t key, bool *is_new)
{
    return search(table, key, true, is_new ? is_new : &(bool){0});
}
