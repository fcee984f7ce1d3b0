/* What the server knows of each system call: how to treat it, and which memory it fills.
 *
 * Logging memory that a call has not changed does no harm, since a copy holds the same bytes. So a
 * call that the table lacks is taken to fill a little at each of its arguments.
 */
#ifndef TOOLS_REVERSE_SYSCALLS_H
#define TOOLS_REVERSE_SYSCALLS_H

#include "tools/reverse/process.h"

typedef enum {
    SYSCALL_PLAIN,    /* if it takes long, another thread runs meanwhile */
    SYSCALL_HARMLESS, /* the same, and a diverted copy may make it */
    SYSCALL_WAITS,    /* another thread runs at once */
    SYSCALL_MAPS,     /* it changes the address space, so copies make it too */
    SYSCALL_THREAD,   /* it starts or ends a thread */
    SYSCALL_AFFINITY, /* it sees or changes where a thread may run */
    SYSCALL_DENIED,   /* the kernel would act behind the server's back, so it seems to lack it */
    SYSCALL_BARRIER,  /* its effects are unknown; there is a checkpoint on each side instead */
} SyscallKind;

SyscallKind reverse_syscall_kind(const Registers *call);

typedef void OutputVisitor(uint64_t address, uint64_t size, void *context);

/* `result` is UINT32_MAX for a call that has not returned. */
void reverse_syscall_outputs(const Process *process, const Registers *call, uint64_t result,
                             OutputVisitor *visit, void *context);

/* Logs a SYSCALL_MAPS that has succeeded. */
void reverse_syscall_log_map(Process *live, const Registers *call, uint64_t result);

#endif
