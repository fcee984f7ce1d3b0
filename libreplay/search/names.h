/* Names for memory and for events that mean the same in every replay: see libcontrol/search.h. */
#ifndef LIBREPLAY_SEARCH_NAMES_H
#define LIBREPLAY_SEARCH_NAMES_H

#include "libreplay/search/state.h"

/* What MPI does is counted apart, since it varies. */
typedef enum { SORT_ALLOCATION, SORT_ALLOCATION_BY_MPI, SORT_COPY, SORT_STORE, SORTS } Sort;

void search_names_open(void);

/* Counts one more. Of `code`, only the place in its page counts: libraries may move. */
Occurrence search_names_count(const ShimThread *thread, Sort sort, Word code, uint64_t detail);

static inline bool search_names_equal(const Occurrence *a, const Occurrence *b)
{
    return a->ordinal == b->ordinal && a->key == b->key && a->anchor == b->anchor &&
           a->thread == b->thread;
}

/* Frees need no notice: a block that is in use is the newest that holds its addresses. */
void search_names_add(Word block, size_t size, Occurrence name);

/* Slow: it looks at every block. */
Cell search_names_cell(Word address);

#endif
