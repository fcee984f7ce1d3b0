/* The files that MPI leaves behind when its job is killed.
 *
 * Ranks share memory through files in /dev/shm, and a launcher has a folder in /tmp. The launcher
 * removes both as it ends, but not after SIGKILL, and Open MPI's not after a second signal either.
 * Files in /dev/shm take memory until the host is restarted. So before a job is signalled, its
 * files are noted: only those that its own processes map or are named after, and that have MPI's
 * names.
 */
#ifndef TOOLS_LAUNCH_LEFTOVERS_H
#define TOOLS_LAUNCH_LEFTOVERS_H

#include "tools/util/text.h"

/* Adds the paths of this process's descendants. */
void tool_leftovers_note(Words *paths);

/* Once none of those processes is left. Frees the list. */
void tool_leftovers_remove(Words *paths);

#endif
