/* What the program reads under /proc and /sys.
 *
 * These files are made up as they are read, so no copy of one would do. Instead the descriptor is
 * marked as it is opened, and each read of it is an answer (answer.h). Files that describe this
 * very process's memory and descriptors stay real, as do those that may hold secrets.
 */
#ifndef LIBSHIM_OS_PROCFS_H
#define LIBSHIM_OS_PROCFS_H

#include "libshim/os/hooks.h"
#include "libshim/os/syscalls.h"

/* For a call that only looks at `path`, which is empty if it is about the descriptor `folder`. True
 * once the call's result is set. */
bool shim_procfs_handle(Syscall *call, int folder, const char *path);

/* The same for any other call that names a file, which only has its pids translated. */
bool shim_procfs_redirect(Syscall *call, const char *path);

/* Forwards a function that opens a file, so that MPI's and mpirr's get the real /proc. A system
 * call does not show who is behind it. */
Word shim_procfs_forward_open(Hook *hook);

#endif
