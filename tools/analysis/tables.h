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

#endif
