/* Debugs a rank alone. mpirr starts the server of tools/reverse, sets gdb up, and becomes it. */
#ifndef TOOLS_DEBUG_SOLO_H
#define TOOLS_DEBUG_SOLO_H

#include "tools/solo/solo.h"
#include "tools/supervise/replay_job.h"

typedef struct {
    const char *gdb;
    char *const *arguments; /* for gdb; they end with NULL, or are NULL */
    const char *line;       /* a program and its arguments as a shell would take them, or NULL */
    uint64_t from;          /* the call to run to first, or 0 */
    uint64_t budget;        /* for checkpoints, in bytes; or 0 */
    bool is_native;         /* gdb runs the program itself, and only forward */
} SoloDebugging;

/* Returns only after a remark about an error. */
void debug_solo_exec(SoloSpec spec, const SoloDebugging *how);

/* Makes an extract that lasts as long as this process, even if it becomes gdb. A `rank` of -1 means
 * the one that failed first. The caller frees the path. NULL after a remark. */
char *debug_solo_extract(const ReplaySpec *spec, int rank);

#endif
