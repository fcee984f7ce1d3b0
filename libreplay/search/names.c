#include "libreplay/search/names.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "libbase/kernel.h"

enum { FIRST_CAPACITY = 1 << 12, PAGE_BITS = 12 };

static const uint64_t LARGEST_STACK = 1ULL << 38;

extern void *stack_start __asm__("__libc_stack_end") __attribute__((visibility("default")));

void search_names_open(void)
{
    struct rlimit limit = {0};
    KERNEL(prlimit64, 0, RLIMIT_STACK, NULL, &limit);
    MemoryNames *shown = &search.names.shown;
    shown->stack_start = (Word)stack_start;
    shown->stack_low = shown->stack_start - MIN(limit.rlim_cur, LARGEST_STACK);
    shown->stack_high = getauxval(AT_RANDOM);
    search.finding->names = (Word)shown;
}

Occurrence search_names_count(const ShimThread *thread, Sort sort, Word code, uint64_t detail)
{
    uint64_t key = (detail << PAGE_BITS | code % (1 << PAGE_BITS)) * SORTS + sort;
    uint64_t owner = thread->is_mpis ? UINT64_MAX : thread->name;
    TableSlot *counter =
        base_table_put(&search.names.counters, base_key(owner, &key, sizeof key), NULL);
    uint64_t ordinal = counter->values[0] == thread->anchor ? counter->values[1] + 1 : 1;
    atomic_store_explicit(&counter->values[0], thread->anchor, memory_order_relaxed);
    atomic_store_explicit(&counter->values[1], ordinal, memory_order_relaxed);
    return (Occurrence){owner, thread->anchor, key, ordinal};
}

static Allocation *probe(Allocation *table, uint64_t capacity, Word block)
{
    for (size_t at = base_hash(block, 0);; at++) {
        Allocation *entry = &table[at & (capacity - 1)];
        if (!entry->address || entry->address == block)
            return entry;
    }
}

static void grow(MemoryNames *shown)
{
    Allocation *old = shim_pointer(shown->allocations);
    uint64_t old_capacity = shown->capacity;
    uint64_t capacity = MAX(2 * old_capacity, FIRST_CAPACITY);
    Allocation *table = base_pages(capacity * sizeof *table);
    for (uint64_t i = 0; i < old_capacity; i++)
        if (old[i].address)
            *probe(table, capacity, old[i].address) = old[i];
    shown->allocations = (Word)table;
    shown->capacity = capacity;
    if (old)
        munmap(old, old_capacity * sizeof *old);
}

static void lock(void)
{
    while (atomic_flag_test_and_set_explicit(&search.names.lock, memory_order_acquire))
        KERNEL(sched_yield, 0);
}

static void unlock(void)
{
    atomic_flag_clear_explicit(&search.names.lock, memory_order_release);
}

void search_names_add(Word block, size_t size, Occurrence name)
{
    MemoryNames *shown = &search.names.shown;
    lock();
    if (4 * search.names.count >= 3 * shown->capacity)
        grow(shown);
    Allocation *entry = probe(shim_pointer(shown->allocations), shown->capacity, block);
    search.names.count += !entry->address;
    *entry = (Allocation){block, size, ++search.names.serial, name};
    unlock();
}

Cell search_names_cell(Word address)
{
    const MemoryNames *shown = &search.names.shown;
    lock();
    const Allocation *table = shim_pointer(shown->allocations);
    const Allocation *newest = NULL;
    for (uint64_t i = 0; i < shown->capacity; i++)
        if (address - table[i].address < table[i].size &&
            (!newest || table[i].serial > newest->serial))
            newest = &table[i];
    Cell cell = control_search_cell(shown, newest, address);
    unlock();
    return cell;
}
