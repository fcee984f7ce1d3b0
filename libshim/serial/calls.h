/* The calls to libc at which a thread lets go of the baton. */
#ifndef LIBSHIM_SERIAL_CALLS_H
#define LIBSHIM_SERIAL_CALLS_H

/* From now on, the system calls that stdio and `system` block in come to shim_serial_syscall. */
void shim_serial_watch_syscalls(void);

#endif
