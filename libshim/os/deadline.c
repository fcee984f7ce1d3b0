/* Waits and timers that end at a given time. The side moves it from the program's clock to the
 * real one. */
#include <time.h>

#include "libshim/os/clock.h"
#include "libshim/os/hooks.h"

static bool is_absolute(Hook *hook)
{
    const Word *flags = shim_hook_arg(hook, 'f');
    return !flags || *flags & TIMER_ABSTIME;
}

Word shim_on_timed_wait(Hook *hook)
{
    const Word *stated = shim_hook_arg(hook, 'c');
    clockid_t clock = stated ? (clockid_t)*stated : CLOCK_REALTIME;
    Word *deadline = shim_hook_arg(hook, 'D');
    if (!deadline) {
        deadline = shim_hook_arg(hook, 'U');
        clock = CLOCK_UNSTATED;
    }
    struct timespec room;
    if (is_absolute(hook))
        *deadline = (Word)shim_side_deadline(clock, shim_pointer(*deadline), &room, hook->caller);
    return shim_hook_forward(hook);
}

Word shim_on_set_timer(Hook *hook)
{
    Word *argument = shim_hook_arg(hook, 'T');
    const struct itimerspec *setting = shim_pointer(*argument);
    struct itimerspec moved;
    if (setting && is_absolute(hook) &&
        shim_side_deadline(CLOCK_UNSTATED, &setting->it_value, &moved.it_value, hook->caller) ==
            &moved.it_value) {
        moved.it_interval = setting->it_interval;
        *argument = (Word)&moved;
    }
    return shim_hook_forward(hook);
}
