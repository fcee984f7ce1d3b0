/* The options that choose a part of a trace: --rank, --from and --until. */
#ifndef TOOLS_EXPORT_SELECTION_H
#define TOOLS_EXPORT_SELECTION_H

#include "tools/analysis/trace.h"
#include "tools/util/ranks.h"

typedef struct {
    RankList ranks;
    const char *from, *until; /* as typed, or NULL */
    bool *chosen;
    TraceFilter filter; /* set by export_selection_trace */
} Selection;

/* Rows for a table of options. */
/* clang-format off */
#define SELECTION_OPTIONS(selection)                                                               \
    {"rank", 'r', "LIST", "show only these ranks, such as 0,4-7", .ranks = &(selection).ranks},    \
    {"from", 0, "SECONDS", "begin at this time; below 0, that long before the end",                \
     .text = &(selection).from},                                                                   \
    {"until", 0, "SECONDS", "end at this time; below 0, that long before the end",                 \
     .text = &(selection).until}
/* clang-format on */

/* Refuses bad options, and only then gets the trace as trace_store_get does, and sets the
 * filter. NULL, after a remark, if there is no trace or the options choose none of it. */
Trace *export_selection_trace(Selection *selection, const Record *record, char *const *command);
void export_selection_free(Selection *selection);

#endif
