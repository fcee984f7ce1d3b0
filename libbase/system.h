/* What mpirr uses of glibc and Linux that glibc 2.28 and its kernel headers lack. */
#ifndef LIBBASE_SYSTEM_H
#define LIBBASE_SYSTEM_H

#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Newer calls have the same number on every processor. The kernel may still answer ENOSYS. */
#ifndef SYS_pidfd_send_signal
#define SYS_pidfd_send_signal 424
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif

#ifndef TRAP_HWBKPT
#define TRAP_HWBKPT 4
#endif

#if !__GLIBC_PREREQ(2, 30)
static inline pid_t gettid(void)
{
    return (pid_t)syscall(SYS_gettid);
}
#endif

#if !__GLIBC_PREREQ(2, 32)
static inline const char *sigabbrev_np(int number)
{
#define NAMED(name) [SIG##name] = #name
    static const char *const names[] = {
        NAMED(HUP),  NAMED(INT),  NAMED(QUIT), NAMED(ILL),  NAMED(TRAP),   NAMED(ABRT),
        NAMED(BUS),  NAMED(FPE),  NAMED(KILL), NAMED(USR1), NAMED(SEGV),   NAMED(USR2),
        NAMED(PIPE), NAMED(ALRM), NAMED(TERM), NAMED(CHLD), NAMED(STKFLT), NAMED(CONT),
        NAMED(STOP), NAMED(TSTP), NAMED(TTIN), NAMED(TTOU), NAMED(URG),    NAMED(XCPU),
        NAMED(XFSZ), NAMED(PROF), NAMED(POLL), NAMED(PWR),  NAMED(VTALRM), NAMED(WINCH),
        NAMED(SYS)};
#undef NAMED
    return (size_t)number < sizeof names / sizeof *names ? names[number] : NULL;
}
#endif

#if !__GLIBC_PREREQ(2, 34)
static inline void closefrom(int first)
{
    if (syscall(SYS_close_range, first, ~0U, 0) != 0)
        for (long fd = sysconf(_SC_OPEN_MAX) - 1; fd >= first; fd--)
            close((int)fd);
}
#endif

#endif
