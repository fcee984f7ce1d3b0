/* System calls that are made by number. Python gets its entropy this way if it was built for an old
 * libc, and libstdc++ waits for a future this way. */
#include <linux/futex.h>
#include <sys/syscall.h>

#include "libbase/kernel.h"
#include "libshim/os/clock.h"
#include "libshim/os/hooks.h"
#include "libshim/os/machine.h"
#include "libshim/os/pid.h"

Word shim_on_syscall(Hook *hook)
{
#if !defined(__x86_64__)
    /* KERNEL comes this way. */
    if (hook->args[6] == KERNEL_PASS)
        return shim_hook_forward(hook);
#endif
    long number = (long)hook->args[0];
    Word *args = hook->args + 1;
    Word id;
    if (shim_pid_handle_syscall(hook, &id))
        return id;
    struct timespec room;
    if (number == SYS_futex && ((int)args[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET) {
        clockid_t clock = args[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
        args[3] = (Word)shim_side_deadline(clock, shim_pointer(args[3]), &room, hook->caller);
    }
    long result = shim_machine_exchange_syscall(hook, (long)shim_hook_forward(hook));
    if (number == SYS_getrandom && result > 0)
        shim_clock_submit_entropy(SOURCE_GETRANDOM, shim_pointer(args[0]), (size_t)result,
                                  hook->caller);
    if (number == SYS_clock_gettime && result == 0 && shim_clock_is_programs(hook->caller))
        shim_clock_submit_timespec((clockid_t)args[0], shim_pointer(args[1]), hook->caller);
    return (Word)result;
}
