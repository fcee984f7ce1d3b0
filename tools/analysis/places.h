/* What a trace's addresses mean in the source.
 *
 * Each address is looked up once, when the trace is new, and the answer is kept in the trace's
 * index. So a trace keeps its lines after the program has been rebuilt or deleted.
 */
#ifndef TOOLS_ANALYSIS_PLACES_H
#define TOOLS_ANALYSIS_PLACES_H

#include "tools/analysis/trace.h"

/* A zeroed one is empty. */
typedef struct {
    void *tree;
    Entry **entries; /* each an ENTRY_PLACE */
    size_t count, capacity;
} Places;

/* Copies an ENTRY_PLACE in, unless its address is known, and returns the one that is kept. */
const Entry *analysis_places_add(Places *places, const Entry *entry);

/* The ENTRY_PLACE of an address, which is looked up in the module's file if it is new. */
const Entry *analysis_places_find(Places *places, const char *module, const char *build_id,
                                  uint64_t address);

/* Writes the index of the trace in `folder`, which makes it a trace of the record with this
 * fingerprint. False on an error, with errno set. */
bool analysis_places_save(const Places *places, const char *folder, const char *fingerprint);

/* False unless the index is whole and has this fingerprint. */
bool analysis_places_load(Places *places, const char *folder, const char *fingerprint);
void analysis_places_free(Places *places);

#endif
