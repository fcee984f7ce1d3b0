/* Keeps the rank and its copies on one processor.
 *
 * cpuid and rdpid tell which processor runs them, and not every machine can trap them. So all
 * threads of the live process, which take turns anyway, are bound to one, and copies inherit that.
 * A thread has its own mask back only during a system call that can see or change it. If that binds
 * it elsewhere, as hwloc does to ask each processor in turn, the rank moves, and the log says so.
 */
#ifndef TOOLS_REVERSE_PROCESSOR_H
#define TOOLS_REVERSE_PROCESSOR_H

#include "tools/reverse/process.h"

/* Notes the threads' masks, and returns the processor that they are then bound to. */
int reverse_processor_hold(Process *live);
void reverse_processor_release(const Process *live);

void reverse_processor_bind(pid_t task, int processor);

/* For a child of the server, which is bound too. */
void reverse_processor_unbind_self(void);

#endif
