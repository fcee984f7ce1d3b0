/* A signal handler may leave by longjmp, even in the middle of a read of the clock. */
#include "libshim/os/clock.h"
#include "libshim/core/delivery.h"
#include "libshim/os/hooks.h"

Word shim_on_longjmp(Hook *hook)
{
    if (UNLIKELY(shim_thread.in_clock)) {
        shim_side_abandon_read();
        shim_thread.in_clock = false;
    }
    if (UNLIKELY(shim_thread.in_handler))
        shim_delivery_jumped();
    return shim_hook_forward(hook);
}
