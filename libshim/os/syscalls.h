/* How the system calls that libc makes get to mpirr.
 *
 * Standing in for `open` would miss fopen, opendir, mkstemp and the loader, which reach the kernel
 * from inside libc. So the `syscall` instructions there are patched (libshim/patch), and the calls
 * of syscalls.def go to a handler, whatever function made them.
 *
 * A handler returns true once it has set the result, or false to have the call made as it was. It
 * may run in a signal handler, inside malloc or the loader, in the child of a vfork, and on a tiny
 * stack. So it does not allocate, makes its own calls with KERNEL, and does any bulky work under
 * shim_stack_run. errno is saved for it.
 */
#ifndef LIBSHIM_OS_SYSCALLS_H
#define LIBSHIM_OS_SYSCALLS_H

#include <signal.h>

#include "libbase/system.h"
#include "libbase/kernel.h"
#include "libshim/patch/patch.h"

/* Newer than the oldest headers that mpirr is built with, and the same on all processors. */
#ifndef SYS_io_uring_setup
#define SYS_io_uring_setup 425
#endif
#ifndef SYS_openat2
#define SYS_openat2 437
#endif
#ifndef SYS_faccessat2
#define SYS_faccessat2 439
#endif
#ifndef SYS_fchmodat2
#define SYS_fchmodat2 452
#endif
#ifndef SYS_setxattrat
#define SYS_setxattrat 463
#define SYS_removexattrat 466
#endif
#ifndef SYS_file_setattr
#define SYS_file_setattr 469
#endif

/* What mpirr wants to know of a descriptor. */
enum {
    MARK_ANSWERED = 1 << 0, /* what fstat and getdents say of it is recorded */
    MARK_OUTPUT = 1 << 3,   /* what is written to it is followed */
    MARK_APPENDS = 1 << 4,  /* and its offsets are not the rank's to choose */
    MARK_PROCFS = 1 << 5,   /* it is open under /proc or /sys, and its reads are recorded */
    MARK_ANY = 0x7f,
};

enum { WHEN_ALWAYS = 0xff, WHEN_FILES = 0x100, WHEN_TREE = 0x200 };

/* Those from ACTION_CREATE on change files. */
typedef enum {
    ACTION_NONE,
    ACTION_INSPECT,
    ACTION_ENTER,
    ACTION_EXECUTE,
    ACTION_STAT,
    ACTION_ACCESS,
    ACTION_READ_LINK,
    ACTION_LIST,
    ACTION_OPEN,
    ACTION_CREATE,
    ACTION_REMOVE,
    ACTION_RENAME,
    ACTION_LINK,
    ACTION_TRUNCATE,
    ACTION_SET, /* a mode, an owner, a time or an attribute */
    ACTION_UNSUPPORTED,
} FileAction;

/* The entry in syscalls.c builds this on the stack. */
typedef struct {
    long number;
    Word args[6];
    const void *site; /* the address after the instruction */
    long result;      /* as from the kernel: a failure is a negated errno */
} Syscall;

typedef struct {
    const char *name, *roles;
    bool (*handler)(Syscall *call);
    uint16_t when;
    uint8_t action;
} SyscallRow;

enum { SYSCALL_LIMIT = 512, DESCRIPTOR_LIMIT = 1 << 20 };

/* By number. A call that is not diverted has a zeroed row. */
SHARED const SyscallRow shim_syscall_rows[SYSCALL_LIMIT];

/* By descriptor; descriptors.h keeps them. */
SHARED _Atomic uint8_t shim_descriptor_marks[DESCRIPTOR_LIMIT];

#define GROUP(title, note)
#define FILE_CALL(name, action, when, roles) SYSCALL(name, file, when, roles)
#define SYSCALL(name, handler, when, roles) bool shim_sys_##handler(Syscall *call);
#include "libshim/os/syscalls.def"
#undef GROUP
#undef FILE_CALL
#undef SYSCALL

/* Patches libc and the loader, whose sites it counts, and the program. */
PatchCount shim_syscalls_divert(void);

/* Adds the rows for WHEN_FILES or WHEN_TREE to those that are in force. */
void shim_syscalls_enable(unsigned when);

/* From now on, calls with this number come to shim_syscall_dispatch even if no handler wants them.
 * There libshim/serial sees those of a thread with the baton, and returns true if it has made one.
 */
void shim_syscalls_watch(int number);
bool shim_serial_make_syscall(Syscall *call);

/* Gives a call to its handler, if it has one in force, and returns what that does. */
bool shim_syscall_dispatch(Syscall *call);

/* For a handler of SIGSYS. True if a seccomp filter has trapped a call with this number as its
 * data, and the call has now been dispatched. */
enum { SYSCALL_TRAP = 0x6d72 };
bool shim_syscall_catch(const siginfo_t *info, void *context);

/* The argument with this role in syscalls.def, or NULL. */
Word *shim_syscall_arg(Syscall *call, char role);

/* Makes the call as it now stands, if it has at most five arguments, and sets its result. */
static inline long shim_syscall_make(Syscall *call)
{
    const Word *a = call->args;
    return call->result = KERNEL_FIVE(call->number, a[0], a[1], a[2], a[3], a[4], 0);
}

#endif
