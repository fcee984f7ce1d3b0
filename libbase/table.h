/* A hash table that any thread, or a signal handler, may use at any time: it takes no lock and does
 * not call malloc. Keys are hashes already. Nothing is ever removed, and a slot never moves. A
 * zeroed Table is empty. */
#ifndef LIBBASE_TABLE_H
#define LIBBASE_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    _Atomic uint64_t key;
    _Atomic uint64_t values[2]; /* 0 at first */
} TableSlot;

typedef struct {
    TableSlot *_Atomic levels[12]; /* each has four times the slots of the one before */
} Table;

/* NULL if the key is not there. */
TableSlot *base_table_find(Table *table, uint64_t key);

/* Finds or adds the key; `is_new` may be NULL. Ends the process if memory runs out. */
TableSlot *base_table_put(Table *table, uint64_t key, bool *is_new);

/* A key for these bytes, which also depends on `seed`. Records hold such keys, so this function is
 * part of the record format. */
uint64_t base_key(uint64_t seed, const void *data, size_t size);
uint64_t base_key_of_text(uint64_t seed, const char *text);

/* Zeroed pages, without malloc. Ends the process if there are none. */
void *base_pages(size_t size) __attribute__((returns_nonnull));

#endif
