#include "libreplay/os/signals.h"

#include <inttypes.h>
#include <stdio.h>

#include "libbase/kernel.h"
#include "libreplay/os/clock.h"
#include "libshim/os/answer.h"
#include "libshim/core/delivery.h"
#include "libshim/os/handlers.h"

/* A handler that interrupted an MPI call runs as the call returns, unless that takes this long. */
enum { CALL_NANOSECONDS = 100000000, SOON_NANOSECONDS = 200000 };

static _Thread_local struct {
    SignalEntry next; /* if shim_thread.has_signals */
    siginfo_t info;
    uint64_t serial;
} signals;

static atomic_bool has_remarked, was_given[NSIG];

static void remark(int number, const char *what)
{
    if (atomic_exchange(&has_remarked, true))
        return;
    char text[256];
    snprintf(text, sizeof text, "signal %d, after call %" PRIu64 ", %s; the replay goes on", number,
             shim_thread.anchor, what);
    replay_clock_doubt(text);
}

/* Past the last answer, that one is repeated. */
static void load_next(void)
{
    Answer answer;
    shim_thread.has_signals = false;
    if (!shim_answer_recall(shim_answer_key("signal", ""), &answer) ||
        answer.size != sizeof signals.next)
        return;
    memcpy(&signals.next, answer.data, answer.size);
    memcpy(&signals.info, signals.next.info, sizeof signals.next.info);
    shim_thread.has_signals = signals.next.serial == signals.serial++ &&
                              signals.info.si_signo > 0 && signals.info.si_signo < NSIG;
}

/* Negative if the next signal's place is before `place`, and 0 if it is there. */
static int compare_next(SignalPlace place)
{
    const SignalPlace *next = &signals.next.place;
    if (!shim_thread.has_signals)
        return 1;
    if (next->anchor != place.anchor)
        return next->anchor < place.anchor ? -1 : 1;
    if (next->events != place.events)
        return next->events < place.events ? -1 : 1;
    return (next->phase > place.phase) - (next->phase < place.phase);
}

static void give_next(SignalPlace place, ucontext_t *context, const sigset_t *mask)
{
    siginfo_t info = signals.info;
    shim_handlers_set_timer_value(&info, signals.next.timer);
    if (place.phase == PHASE_RETURNING && signals.next.place.phase == PHASE_IN_CALL)
        place.phase = PHASE_IN_CALL;
    if (format_signal_place_is_loose(signals.next.place))
        remark(info.si_signo, "came far from any MPI call or read of a clock, so its handler may "
                              "not run at the same instruction");
    else if (compare_next(place) != 0)
        remark(info.si_signo, "comes later than it did");
    else if (place.phase >= PHASE_WAITING && place.phase != PHASE_AT_EVENT)
        shim_thread.signals_handled++;
    shim_delivery_cancel_reminder();
    was_given[info.si_signo] = shim_thread.has_been_signalled = true;
    load_next();
    if (!shim_handlers_run(&info, context, mask))
        remark(info.si_signo, "finds no handler, though it had one");
}

void shim_side_signals_reach(SignalPlace place)
{
    if (compare_next(place) > 0 || KERNEL(getpid, 0) != shim.rank_pid)
        return;
    sigset_t mask;
    shim_handlers_block(&mask);
    while (compare_next(place) <= 0)
        give_next(place, NULL, &mask);
    shim_handlers_set_mask(&mask);
}

void replay_signals_end_call(void)
{
    if (shim_thread.call && !shim_thread.in_handler)
        shim_side_signals_reach((SignalPlace){shim_thread.anchor, 0, PHASE_IN_CALL});
}

/* A signal that was held in vain came at least that long after the last event. Half of that is
 * clear of the code that follows the event, and of the code that leads to the next. */
void shim_side_signals_stay(void)
{
    SignalPlace place = shim_delivery_place();
    if (compare_next(place) != 0 || !shim_handlers_adopt(signals.info.si_signo))
        return;
    if (place.phase == PHASE_IN_CALL)
        shim_delivery_remind(signals.info.si_signo, CALL_NANOSECONDS);
    else if (format_signal_place_is_loose(place))
        shim_delivery_remind(signals.info.si_signo, signals.next.was_held
                                                        ? SIGNAL_HOLD_NANOSECONDS / 2
                                                        : SOON_NANOSECONDS);
}

bool shim_side_wait_is_interrupted(void)
{
    return compare_next(shim_delivery_place()) == 0;
}

static void on_reminder(ucontext_t *context)
{
    SignalPlace place = shim_delivery_place();
    if (compare_next(place) != 0)
        return;
    if (!shim_thread.in_clock)
        give_next(place, context, &context->uc_sigmask);
    shim_side_signals_stay();
}

/* The user and the supervisor must be able to end a replay. */
static bool is_request_to_end(const siginfo_t *info)
{
    int number = info->si_signo;
    return info->si_code != SI_TIMER &&
           (number == SIGINT || number == SIGTERM || number == SIGQUIT || number == SIGHUP);
}

void shim_side_signal_arrive(siginfo_t *info, ucontext_t *context)
{
    int number = info->si_signo;
    if (shim_delivery_is_reminder(info)) {
        on_reminder(context);
    } else if (is_request_to_end(info)) {
        if (was_given[number] || (shim_thread.has_signals && signals.info.si_signo == number))
            remark(number, "has come from outside, on top of the recorded one");
        shim_handlers_run(info, context, &context->uc_sigmask);
    } else if (shim_delivery_interrupted(context) == INTERRUPTED_FAILS) {
        shim_thread.has_dropped_signal = true;
        if (!shim_thread.call && format_signal_place_is_loose(shim_delivery_place()))
            remark(number, "is not the recorded one, but has interrupted a system call");
    }
}

void shim_side_signal_pass(int number)
{
    remark(number, "is of a kind that is not recorded, so its handler may run at another place");
}

/* A record that lacks this answer has no signals, and its replay gets the real ones. */
bool shim_side_signals_open(void)
{
    if (!shim_answer_recall(shim_answer_common_key("signals", ""), &(Answer){0}))
        return false;
    int stray;
    Answer answer;
    if (shim_answer_recall(shim_answer_common_key("stray signal", ""), &answer) &&
        answer.size == sizeof stray) {
        memcpy(&stray, answer.data, sizeof stray);
        remark(stray, "or later, went to a thread of MPI's or from before MPI_Init, and is lost");
    }
    load_next();
    return true;
}

void replay_signals_close(void)
{
    if (shim_thread.has_signals && !shim_thread.in_handler)
        remark(signals.info.si_signo, "has not come, though it did");
}
