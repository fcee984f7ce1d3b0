/* Reverse execution of a rank alone. This is the main header of tools/reverse.
 *
 * gdb goes backwards on any remote target that has the packets `bc` and `bs`. This is such a
 * target, and it needs neither privilege nor performance counters:
 *
 *     live.c       runs the rank under ptrace, and logs what the kernel gives it (log.h)
 *     timeline.c   keeps forks of it as checkpoints
 *     copy.c       runs a fork of a checkpoint, which the log makes take the same instructions
 *     goal.c       tells by its state when that has reached the next checkpoint
 *     backward.c   finds the last hit or the last instruction, by running forward
 *
 * The server is a child of the process that becomes gdb, and the parent of all the others. They end
 * with it, and it ends with gdb.
 */
#ifndef TOOLS_REVERSE_SERVER_H
#define TOOLS_REVERSE_SERVER_H

#include <stdint.h>

/* `input` is the path of the rank's standard input, or NULL; gdb says what to run. `budget` is for
 * the checkpoints, in bytes, or 0 for the default. Returns the socket for `target extended-remote`,
 * which the caller frees. NULL after a remark. */
char *reverse_server_start(const char *input, uint64_t budget);

#endif
