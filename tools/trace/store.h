/* Keeps a record's trace in the record's folder; analysis_trace_get is the way in.
 *
 * Invariant: a trace is used only if it is whole and of this very record. A replay writes into a
 * draft folder, which gets its index and its final name only after the replay was faithful and
 * the draft has been read back.
 */
#ifndef TOOLS_TRACE_STORE_H
#define TOOLS_TRACE_STORE_H

#include "libformat/record.h"

#define TRACE_FOLDER_FORMAT "%s/trace"

/* What a trace's index says of its record. The caller frees it. */
char *analysis_store_fingerprint(const Record *record);

#endif
