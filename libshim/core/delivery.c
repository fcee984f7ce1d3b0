#include "libshim/core/delivery.h"

#include <time.h>

#include "libbase/kernel.h"

static _Thread_local struct {
    SignalPlace place;
    int timer;
    bool has_timer;
} delivery;

/* Its address marks a reminder. */
static char reminder;

/* MPI's hot path knows nothing of places, so a new anchor is noticed here. */
static SignalPlace *own_place(void)
{
    if (delivery.place.anchor != shim_thread.anchor)
        delivery.place = (SignalPlace){shim_thread.anchor, 0, PHASE_RUNNING};
    return &delivery.place;
}

SignalPlace shim_delivery_place(void)
{
    const Activity *activity = shim_thread.activity ? shim_thread.activity : &shim.status->activity;
    if (shim_thread.call && activity->state == ACTIVITY_INSIDE)
        return (SignalPlace){shim_thread.anchor, 0, PHASE_IN_CALL};
    return *own_place();
}

static bool has_signals(void)
{
    return UNLIKELY(shim_thread.has_signals) && !shim_thread.in_handler;
}

static void reach(uint64_t phase)
{
    if (!has_signals())
        return;
    int saved = errno;
    shim_side_signals_reach((SignalPlace){shim_thread.anchor, own_place()->events, phase});
    errno = saved;
}

static void stay(void)
{
    if (has_signals())
        shim_side_signals_stay();
}

void shim_delivery_count_event(void)
{
    SignalPlace *place = own_place();
    place->events++;
    place->phase = PHASE_RUNNING;
}

void shim_delivery_event(void)
{
    if (shim_thread.in_handler)
        return;
    reach(PHASE_AT_EVENT);
    shim_delivery_count_event();
    stay();
}

void shim_delivery_before_call(void)
{
    reach(PHASE_AT_EVENT);
}

void shim_delivery_in_call(void)
{
    stay();
}

void shim_delivery_after_call(void)
{
    reach(PHASE_RETURNING);
    stay();
}

void shim_delivery_begin_wait(void)
{
    own_place()->phase |= 1;
    stay();
}

void shim_delivery_end_wait(void)
{
    reach(own_place()->phase);
    own_place()->phase += own_place()->phase % PHASES_PER_WAIT;
    stay();
}

void shim_delivery_jumped(void)
{
    shim_thread.in_handler = shim_thread.interrupts_mpi = false;
    SignalPlace *place = own_place();
    place->events++;
    place->phase = PHASE_RUNNING;
    stay();
}

void shim_delivery_cancel_reminder(void)
{
    if (delivery.has_timer)
        KERNEL(timer_delete, delivery.timer);
    delivery.has_timer = false;
}

/* It has the number of the signal that it stands for, so no other is taken from the program. */
bool shim_delivery_remind(int number, long nanoseconds)
{
    shim_delivery_cancel_reminder();
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = number};
    event.sigev_value.sival_ptr = &reminder;
    event._sigev_un._tid = (pid_t)KERNEL(gettid, 0);
    struct itimerspec setting = {.it_value.tv_nsec = nanoseconds};
    delivery.has_timer = KERNEL(timer_create, CLOCK_MONOTONIC, &event, &delivery.timer) == 0;
    return delivery.has_timer && KERNEL(timer_settime, delivery.timer, 0, &setting) == 0;
}

bool shim_delivery_is_reminder(const siginfo_t *info)
{
    return info->si_code == SI_TIMER && info->si_value.sival_ptr == &reminder;
}

/* On x86-64 a system call leaves the address after it in rcx, and one that is to be restarted has
 * been stepped back over. Where that cannot be told, no signal may be held. */
Interrupted shim_delivery_interrupted(const ucontext_t *context)
{
#if defined(__x86_64__)
    const greg_t *registers = context->uc_mcontext.gregs;
    if (registers[REG_RCX] == registers[REG_RIP] && registers[REG_RAX] == -EINTR)
        return INTERRUPTED_FAILS;
    return registers[REG_RCX] == registers[REG_RIP] + 2 ? INTERRUPTED_RESTARTS : INTERRUPTED_CODE;
#else
    (void)context;
    return INTERRUPTED_FAILS;
#endif
}
