/* Backtraces, as module and offset, to be given names offline. */
#ifndef LIBSHIM_CORE_BACKTRACE_H
#define LIBSHIM_CORE_BACKTRACE_H

#include "libformat/status.h"

/* Loads libunwind. Not for a signal handler, unlike the others. */
void shim_backtrace_prepare(void);

/* This thread's return addresses, innermost first. Returns their number. */
int shim_backtrace_addresses(void **addresses, int capacity);

/* `signal_frame` is a signal handler's return address, to start at the instruction that it
 * interrupted; or NULL. In a Python program, its frames follow those of compiled code. */
void shim_backtrace_take(const void *signal_frame, Backtrace *trace);

/* `frames` is as for shim_python_visit_text. */
void shim_backtrace_of_exception(const char *frames, Backtrace *trace);

#endif
