/* Process and thread ids.
 *
 * A replayed program is given its recorded ids, which the kernel may since have given to anybody.
 * So an id is translated back wherever the program hands it to the system. Ranks send each other
 * their pids, and put them in their children's commands, so each rank also leaves a link in the
 * private tree that leads from its recorded pid to its real one.
 *
 * A number can be both. It then means, in this order: one of this process's recorded ids, a real
 * descendant of this process, and another rank. A rank that signals anything else, outside the
 * ranks' own families, gets its recorded result and no signal is sent.
 */
#ifndef LIBSHIM_OS_PID_H
#define LIBSHIM_OS_PID_H

#include <sys/types.h>

#include "libshim/os/hooks.h"

/* Learns this process's recorded pid. For a question of the program's whose answer may show it. */
void shim_pid_learn(void);

/* The real id for one that the program has. */
pid_t shim_pid_real(pid_t id);

/* Does that to the arguments with the roles i and I, if the caller is the program. */
void shim_pid_translate_arguments(Hook *hook);

/* For a function that sends a signal: translates its target. False if the call must not be made;
 * `result` is then what it returns. */
bool shim_pid_aim_signal(Hook *hook, Word *result);

/* For `syscall`. True if the call was about ids, and has been made. */
bool shim_pid_handle_syscall(Hook *hook, Word *result);

#endif
