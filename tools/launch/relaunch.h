/* The command that starts a recorded job again.
 *
 * Invariant: a replay never chooses by itself a command that is known to reach other hosts, or to
 * submit a job. Those hosts may have gone to somebody else, and a job costs the user's budget.
 */
#ifndef TOOLS_LAUNCH_RELAUNCH_H
#define TOOLS_LAUNCH_RELAUNCH_H

#include "libformat/record.h"
#include "tools/util/text.h"

/* A launch on this host of each rank's own program and arguments, in its container if it had one.
 */
void tool_relaunch_here(const Record *record, Words *command);

/* The recorded command, wherever it ran; for a record without one, tool_relaunch_here. */
void tool_relaunch_recorded(const Record *record, Words *command);

/* Whether the recorded command would do so, though all its ranks were on its own host. */
bool tool_relaunch_leaves_host(const Record *record);

/* Whether the recorded command is a launcher that this machine does not have. */
bool tool_relaunch_lacks_launcher(const Record *record);

/* Then this machine's takes its place, with the recorded arguments. */
void tool_relaunch_substitute(const Record *record, Words *command);

#endif
