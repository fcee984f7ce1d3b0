/* The places, sites, communicators and sets that a trace's ranks share. Each rank describes them
 * for itself, and each function here returns the index of the one copy that the trace keeps. */
#ifndef TOOLS_ANALYSIS_TABLES_H
#define TOOLS_ANALYSIS_TABLES_H

#include "tools/analysis/trace.h"

typedef struct {
    Trace *trace;
    void *keys;
    Map sites;
} Tables;

/* Adds the world and the empty set. */
void analysis_tables_open(Tables *tables, Trace *trace);
void analysis_tables_close(Tables *tables);

/* From an ENTRY_PLACE. Addresses on one line are one place. */
uint32_t analysis_tables_place(Tables *tables, const Entry *entry);
uint32_t analysis_tables_site(Tables *tables, TraceSite site);

/* These copy what they keep. */
uint32_t analysis_tables_comm(Tables *tables, TraceComm comm);
uint32_t analysis_tables_set(Tables *tables, TraceSet set);

/* Makes room in an array that has only ever grown through this for the item at index `count`. The
 * spare room stays untouched, so that it costs no memory. */
static inline void *analysis_grow(void *array, size_t count, size_t size)
{
    enum { STEP = 1 << 20 };
    if (count < STEP ? count & (count - 1) : count % STEP)
        return array;
    return base_resize(array, count < STEP ? 2 * count : count + STEP, size);
}

/* Appends an item to such an array, and gives its index. */
#define ANALYSIS_APPEND(array, count, ...)                                                         \
    ((array) = analysis_grow(array, count, sizeof *(array)), (array)[count] = (__VA_ARGS__),       \
     (count)++)

#endif
