#include "libbase/map.h"

#include <stdlib.h>

#include "libbase/support.h"

void base_map_grow(Map *map)
{
    Map old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : 256;
    map->entries = base_alloc(map->capacity, sizeof *map->entries);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].pointer)
            *base_map_probe(map, old.entries[i].a, old.entries[i].b) = old.entries[i];
    free(old.entries);
}

/* Later entries move back into the hole, so the map keeps no tombstones. */
void *base_map_remove(Map *map, uint64_t a, uint64_t b)
{
    MapEntry *found = map->count ? base_map_probe(map, a, b) : NULL;
    if (!found || !found->pointer)
        return NULL;
    void *value = found->pointer;
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(found - map->entries);
    for (size_t at = (hole + 1) & mask; map->entries[at].pointer; at = (at + 1) & mask) {
        size_t home = base_hash(map->entries[at].a, map->entries[at].b);
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            map->entries[hole] = map->entries[at];
            hole = at;
        }
    }
    map->entries[hole].pointer = NULL;
    map->count--;
    return value;
}

void base_map_clear(Map *map)
{
    free(map->entries);
    *map = (Map){0};
}
