/* The command that starts a recorded job again.
 *
 * Invariant: a replay never chooses by itself a command that is known to reach other hosts. Its
 * ranks could not see the board there, and those hosts may have gone to another job.
 */
#ifndef TOOLS_LAUNCH_LAUNCH_H
#define TOOLS_LAUNCH_LAUNCH_H

#include "tools/outcome/summary.h"
#include "tools/util/text.h"

/* Whether some rank ran on another host than the recorded command did. */
bool tool_launch_was_remote(const RunSummary *summary);

/* A launch on this host of each rank's own program and arguments. */
void tool_launch_here(const Record *record, Words *command);

/* The recorded command, wherever it ran; for a record without one, tool_launch_here. */
void tool_launch_recorded(const Record *record, Words *command);

#endif
