/* Gets a record's trace.
 *
 * Recording must cost little, so a record has no times or source lines, and leaves out most sends.
 * The analyses need them all. A replay repeats the run, so it can afford to write them down; that
 * is a trace. This runs such a replay the first time, and keeps the trace in the record's folder.
 *
 * Invariant: a trace is used only if it is whole and of this very record. A replay writes into a
 * draft folder, which gets its index and its final name only after the replay was faithful and the
 * draft has been read back.
 */
#ifndef TOOLS_TRACE_STORE_H
#define TOOLS_TRACE_STORE_H

#include "libformat/record.h"
#include "tools/analysis/trace.h"

#define TRACE_FOLDER_FORMAT "%s/trace"

/* The record's trace. If it has no good one, this runs a traced replay and keeps the trace.
 * `command` is the NULL-terminated launcher line, or NULL for the recorded one. NULL, after a
 * remark, if it cannot be had. */
Trace *trace_store_get(const Record *record, char *const *command, unsigned flags);

/* What a trace's index says of its record. The caller frees it. */
char *trace_store_fingerprint(const Record *record);

#endif
