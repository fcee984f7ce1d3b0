/* A hash map from two words to a pointer or number that is never 0. Lookups are inline because
 * the preloads make several per message. A zeroed Map is empty. */
#ifndef LIBBASE_MAP_H
#define LIBBASE_MAP_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t a, b;
    union {
        void *pointer;
        uintptr_t number;
    };
} MapEntry;

typedef struct {
    MapEntry *entries; /* those whose pointer is NULL are empty */
    size_t capacity, count;
} Map;

static inline uint64_t base_hash(uint64_t a, uint64_t b)
{
    uint64_t mixed = (a ^ (a >> 29) ^ (b * 0xff51afd7ed558ccdU)) * 0x9e3779b97f4a7c15U;
    return mixed >> 32;
}

/* FNV-1a. */
static inline uint64_t base_hash_bytes(const void *data, size_t size)
{
    uint64_t hash = 0xcbf29ce484222325U;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)data)[i]) * 0x100000001b3U;
    return hash;
}

static inline uint64_t base_pair(int32_t high, int32_t low)
{
    return (uint64_t)(uint32_t)high << 32 | (uint32_t)low;
}

/* The entry with this key, or the empty one where it would go. The capacity must not be 0. */
static inline MapEntry *base_map_probe(const Map *map, uint64_t a, uint64_t b)
{
    for (size_t at = base_hash(a, b);; at++) {
        MapEntry *entry = &map->entries[at & (map->capacity - 1)];
        if (!entry->pointer || (entry->a == a && entry->b == b))
            return entry;
    }
}

static inline void *base_map_get(const Map *map, uint64_t a, uint64_t b)
{
    return map->count ? base_map_probe(map, a, b)->pointer : NULL;
}

void base_map_grow(Map *map);

/* Finds or adds an entry. The caller must give a new one a value before using the map again. */
static inline MapEntry *base_map_put(Map *map, uint64_t a, uint64_t b)
{
    if (2 * map->count >= map->capacity)
        base_map_grow(map);
    MapEntry *entry = base_map_probe(map, a, b);
    if (!entry->pointer) {
        entry->a = a;
        entry->b = b;
        map->count++;
    }
    return entry;
}

/* Returns the value that was removed, or NULL. */
void *base_map_remove(Map *map, uint64_t a, uint64_t b);
void base_map_clear(Map *map);

#endif
