/* Builds a Trace from its ranks' entries, and checks every index on the way, so that the analyses
 * can trust what they are given. */
#ifndef TOOLS_ANALYSIS_LOAD_H
#define TOOLS_ANALYSIS_LOAD_H

#include "tools/analysis/places.h"

typedef struct Loader Loader;

/* `places` must outlive the loader. `flags` are TRACE_ bits. */
Loader *analysis_load_begin(int size, Places *places, unsigned flags);

/* Takes rank 0's entries up to ENTRY_END, then rank 1's, and so on. False if one makes no sense. */
bool analysis_load_entry(Loader *loader, const Entry *entry);

/* Takes every rank's file in a folder. False if one is missing, damaged or of another run. */
bool analysis_load_folder(Loader *loader, const char *folder, const char *run);

/* If an entry was refused only because a trace cannot hold so much, what there is too much of, as
 * in "2^30 or more messages". Otherwise NULL. */
const char *analysis_load_excess(const Loader *loader);

/* The index in Trace.places of an address. */
uint32_t analysis_load_place(Loader *loader, const char *module, const char *build_id,
                             uint64_t address);

/* Pairs the messages, orders the calls and frees the loader. The trace is that of a run that
 * finished, in a nameless record. NULL unless every rank's entries were taken and fit together. */
Trace *analysis_load_end(Loader *loader);

#endif
