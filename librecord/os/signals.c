/* Holds each signal until its thread's next event, and logs where its handler ran
 * (libshim/core/delivery.h). */
#include <time.h>

#include "libbase/kernel.h"
#include "librecord/state.h"
#include "libshim/core/ending.h"
#include "libshim/os/answer.h"
#include "libshim/core/delivery.h"
#include "libshim/os/handlers.h"

enum { MOST_HELD = 16, SOON_NANOSECONDS = 200000 };

static _Thread_local struct {
    SignalEntry held[MOST_HELD];
    volatile unsigned count;
    int64_t held_since; /* in the thread's processor time */
    uint64_t serial;
    bool looks_killed; /* see note_request */
    bool is_open;      /* the thread began after MPI_Init, or called it */

    /* One more than the anchor after which holding has proved vain: the program may be spinning. */
    uint64_t vain_anchor;
} signals;

static siginfo_t info_of(const SignalEntry *entry)
{
    siginfo_t info = {0};
    memcpy(&info, entry->info, sizeof entry->info);
    return info;
}

static bool remind(long nanoseconds)
{
    return shim_delivery_remind(info_of(&signals.held[0]).si_signo, nanoseconds);
}

static bool is_wait(SignalPlace place)
{
    return place.phase >= PHASE_WAITING && place.phase != PHASE_AT_EVENT &&
           !format_signal_place_is_loose(place);
}

/* A rank that survives a request to end and stays in its MPI call is usually about to be killed,
 * and this is the last chance to note where it hangs. The note goes if the call returns. */
static void note_request(int number, SignalPlace place)
{
    if (place.phase == PHASE_IN_CALL && (number == SIGTERM || number == SIGINT))
        signals.looks_killed |=
            shim_ending_store(ENDING_KILLED, number, NULL, shim_handlers_signal_frame(), false);
}

static void withdraw_request(void)
{
    if (signals.looks_killed && shim.status->ending.kind == ENDING_KILLED)
        shim.status->ending.kind = ENDING_NONE;
    signals.looks_killed = false;
}

/* The entry is logged first, and the rest keep a reminder: the handler may never return. */
static void release_one(SignalPlace place, ucontext_t *context, const sigset_t *mask)
{
    SignalEntry entry = signals.held[0];
    memmove(signals.held, signals.held + 1, --signals.count * sizeof entry);
    shim_delivery_cancel_reminder();
    if (signals.count)
        remind(SIGNAL_HOLD_NANOSECONDS);
    entry.serial = signals.serial++;
    entry.place = place;
    if (shim_answers_are_on)
        shim_answer_note(ANSWER_GOT_SIGNALS);
    if (shim_answers_are_on && signals.is_open)
        shim_answer_keep(shim_answer_key("signal", ""), &entry, sizeof entry);
    if (shim_answers_are_on && !signals.is_open)
        shim_answer_keep(shim_answer_common_key("stray signal", ""), entry.info, sizeof(int));
    shim_thread.signals_handled += is_wait(place);
    siginfo_t info = info_of(&entry);
    withdraw_request();
    shim_handlers_run(&info, context, mask);
    note_request(info.si_signo, place);
}

/* Those that come meanwhile wait for the next place, or a fast timer would starve the program. */
static void release(SignalPlace place, ucontext_t *context, const sigset_t *mask)
{
    for (unsigned left = signals.count; left && signals.count; left--)
        release_one(place, context, mask);
}

static void hold(const siginfo_t *info)
{
    if (signals.count == MOST_HELD)
        return;
    if (signals.count == 0)
        signals.held_since = base_kernel_now(CLOCK_THREAD_CPUTIME_ID);
    SignalEntry *entry = &signals.held[signals.count++];
    *entry = (SignalEntry){.timer = shim_handlers_timer_number(info)};
    memcpy(entry->info, info, sizeof entry->info);
    shim_thread.has_signals = true;
}

/* How much longer the held signals may wait, or 0. A call that fails with EINTR must find that the
 * handler has run. Time without the processor does not count: the event may be a moment away. */
static long patience(const siginfo_t *info, const ucontext_t *context, SignalPlace place)
{
    bool is_reminder = shim_delivery_is_reminder(info);
    Interrupted interrupted = shim_delivery_interrupted(context);
    if (signals.count == MOST_HELD || shim_handlers_is_profiler(info->si_signo))
        return 0;
    if (place.phase == PHASE_IN_CALL)
        return is_reminder || signals.count > 1 ? 0 : SIGNAL_HOLD_NANOSECONDS;
    if (interrupted != INTERRUPTED_CODE)
        return 0;
    if (is_wait(place))
        return SOON_NANOSECONDS;
    if (signals.vain_anchor == place.anchor + 1)
        return 0;
    long left =
        SIGNAL_HOLD_NANOSECONDS - (base_kernel_now(CLOCK_THREAD_CPUTIME_ID) - signals.held_since);
    if (left > SOON_NANOSECONDS)
        return left;
    signals.vain_anchor = place.anchor + 1;
    for (unsigned i = 0; i < signals.count; i++)
        signals.held[i].was_held = true;
    return 0;
}

/* The signal may have interrupted this thread's own writing. */
static bool can_log(void)
{
    if (shim_thread.in_clock || pthread_mutex_trylock(&recorder.writer.file_lock) != 0)
        return false;
    pthread_mutex_unlock(&recorder.writer.file_lock);
    return true;
}

void shim_side_signal_arrive(siginfo_t *info, ucontext_t *context)
{
    if (!shim_delivery_is_reminder(info))
        hold(info);
    if (signals.count == 0)
        return;
    SignalPlace place = shim_delivery_place();
    if (!can_log()) {
        remind(SOON_NANOSECONDS);
        return;
    }
    long nanoseconds = patience(info, context, place);
    if (!nanoseconds || !remind(nanoseconds))
        release(place, context, &context->uc_sigmask);
}

/* A forked child has a copy of what its parent held. */
void shim_side_signals_reach(SignalPlace place)
{
    withdraw_request();
    if (signals.count == 0)
        return;
    sigset_t mask;
    shim_handlers_block(&mask);
    if (KERNEL(getpid, 0) != shim.rank_pid)
        signals.count = 0;
    release(place, NULL, &mask);
    shim_thread.has_signals = signals.count > 0;
    shim_handlers_set_mask(&mask);
}

/* A held signal interrupts the wait, as if it had come a little later. */
void shim_side_signals_stay(void)
{
    if (signals.count == 0 || !is_wait(shim_delivery_place()))
        return;
    sigset_t mask;
    shim_handlers_block(&mask);
    if (signals.count)
        remind(SOON_NANOSECONDS);
    shim_handlers_set_mask(&mask);
}

bool shim_side_wait_is_interrupted(void)
{
    return false;
}

void shim_side_signal_pass(int number)
{
    (void)number;
}

bool shim_side_signals_open(void)
{
    signals.is_open = true;
    if (shim_answers_are_on)
        shim_answer_keep(shim_answer_common_key("signals", ""), "", 1);
    return shim_answers_are_on;
}
