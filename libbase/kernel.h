/* mpirr's own system calls inside a job, which its hooks do not see and its filter lets through.
 *
 *     long fd = KERNEL(openat, AT_FDCWD, path, O_RDONLY);
 *
 * As from the kernel, a failure is a negated errno; errno itself is left alone. A call has at most
 * five arguments, because the sixth carries KERNEL_PASS.
 */
#ifndef LIBBASE_KERNEL_H
#define LIBBASE_KERNEL_H

#include <errno.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "libbase/now.h"

/* This marks a call as mpirr's. It keeps out accidents, not attackers. */
#define KERNEL_PASS 0x6d70697272a55a01L

static inline long base_kernel(long number, long a, long b, long c, long d, long e)
{
#if defined(__x86_64__)
    register long fourth __asm__("r10") = d;
    register long fifth __asm__("r8") = e;
    register long pass __asm__("r9") = KERNEL_PASS;
    /* The pass must not stay behind for the program's next call. */
    __asm__ volatile("syscall; xor %k1, %k1"
                     : "+a"(number), "+r"(pass)
                     : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth)
                     : "rcx", "r11", "cc", "memory");
    return number;
#else
    int saved = errno;
    long result = syscall(number, a, b, c, d, e, KERNEL_PASS);
    result = result == -1 ? -errno : result;
    errno = saved;
    return result;
#endif
}

#define KERNEL_FIVE(number, a, b, c, d, e, ...)                                                    \
    base_kernel(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e))
#define KERNEL(name, ...) KERNEL_FIVE(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0)

/* In nanoseconds, or 0 if the clock cannot be read. */
static inline int64_t base_kernel_now(clockid_t clock)
{
    struct timespec now = {0};
    KERNEL(clock_gettime, clock, &now);
    return base_nanoseconds(now);
}

#endif
