/* Interposes longjmp. A signal handler may leave by it, even in the middle of a read of the clock.
 */
#include "libshim/os/clock.h"
#include "libshim/os/interpose.h"

#define JUMP(name)                                                                                 \
    INTERPOSE(void, name, void *place, int value)                                                  \
    {                                                                                              \
        if (UNLIKELY(shim_thread.in_clock)) {                                                      \
            shim_side_abandon_read();                                                              \
            shim_thread.in_clock = false;                                                          \
        }                                                                                          \
        NEXT(name)(place, value);                                                                  \
    }

JUMP(longjmp)
JUMP(_longjmp)
JUMP(siglongjmp)
JUMP(__longjmp_chk)
