/* Debugs a rank alone. gdb starts the program itself, so mpirr only sets gdb up, and becomes it. */
#ifndef TOOLS_DEBUG_SOLO_H
#define TOOLS_DEBUG_SOLO_H

#include "tools/solo/solo.h"

/* `line` is a program and its arguments as a shell would take them, in place of the recorded ones;
 * or NULL. `record_from` is the call at which gdb's process record begins, or 0 for none. Returns
 * only after a remark about an error. */
void debug_solo_exec(SoloSpec spec, const char *line, uint64_t record_from, const char *gdb,
                     char *const *arguments);

#endif
