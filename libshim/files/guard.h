/* Stops a change to a file that has not come through libc.
 *
 * A sanitizer makes its own system calls, and a static program takes no preload at all. So a
 * seccomp filter turns any call that could change a file into SIGSYS, unless mpirr has made it. A
 * process with the preload catches that and redirects the call after all. Any other dies, and its
 * parent reports it. A filter disables setuid programs for good, so it is put on ranks and on
 * programs that do without libc, and not on launchers.
 */
#ifndef LIBSHIM_FILES_GUARD_H
#define LIBSHIM_FILES_GUARD_H

#include <stdbool.h>

/* For every process in a private tree, since it may have inherited the filter. */
void shim_guard_start(void);

/* Puts the filter on this process and its descendants. It changes no memory, so the child of a
 * vfork may call it. False, after a report, if the system does not allow it. */
bool shim_guard_confine(void);

/* The same once, in a private tree, for a process that has turned out to be a rank. */
void shim_guard_rank(void);

#endif
