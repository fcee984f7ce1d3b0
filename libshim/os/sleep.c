/* The calls that block or that a signal interrupts, and those before which a held signal must be
 * let go. */
#include <errno.h>
#include <time.h>

#include "libshim/core/help.h"
#include "libshim/core/modules.h"
#include "libshim/os/answer.h"
#include "libshim/core/delivery.h"
#include "libshim/os/handlers.h"
#include "libshim/os/hooks.h"

/* What an interrupted wait gave the program. */
typedef struct {
    int32_t result, error;
    struct timespec left;
} WaitOutcome;

static bool is_programs(const Hook *hook)
{
    return shim.rank_pid && !shim_thread.call && !shim_thread.in_clock && !shim_thread.in_handler &&
           shim_thread_is_named() && shim_module_kind(hook->caller) == MODULE_PROGRAM;
}

/* A signal that is unblocked must be handled before the call returns: hence the second event. */
Word shim_on_signal_event(Hook *hook)
{
    bool is_event = is_programs(hook);
    if (is_event)
        shim_delivery_event();
    Word result = shim_hook_arg(hook, 'T') ? shim_on_set_timer(hook) : shim_hook_forward(hook);
    if (is_event && (hook->id == HOOK_sigprocmask || hook->id == HOOK_pthread_sigmask))
        shim_handlers_note_mask();
    if (is_event)
        shim_delivery_event();
    return result;
}

static int forward(const Hook *hook)
{
    Hook copy = *hook;
    return (int)(hook->id == HOOK_clock_nanosleep ? shim_on_timed_wait(&copy)
                                                  : shim_hook_forward(hook));
}

/* A signal that ran no handler must not show. A sleep just ends early, which the program's clocks
 * do not tell: under a periodic timer, one that began again might never end. */
static int wait_for_real(const Hook *hook)
{
    int saved = errno;
    for (;;) {
        shim_thread.wait_is_broken = shim_thread.has_dropped_signal = false;
        int result = forward(hook);
        if (shim_thread.wait_is_broken || !shim_thread.has_dropped_signal)
            return result;
        errno = saved;
        if (hook->id != HOOK_pause && hook->id != HOOK_sigsuspend)
            return 0;
    }
}

static void exchange_outcome(Hook *hook, WaitOutcome *outcome)
{
    const Word *argument = shim_hook_arg(hook, 'L');
    struct timespec *left = argument ? shim_pointer(*argument) : NULL;
    if (left)
        outcome->left = *left;
    shim_answer_exchange(shim_answer_key("interrupted", ""), outcome, sizeof *outcome);
    if (left && outcome->result)
        *left = outcome->left;
}

static void end_under_mask(const sigset_t *mask)
{
    sigset_t before;
    shim_handlers_block(&before);
    shim_handlers_set_mask(mask ? mask : &before);
    shim_delivery_end_wait();
    shim_handlers_set_mask(&before);
}

Word shim_on_blocking(Hook *hook)
{
    if (UNLIKELY(shim.has_offered_help) && is_programs(hook))
        shim_help_others();
    return shim_hook_forward(hook);
}

Word shim_on_listening(Hook *hook)
{
    static atomic_bool is_noted;
    if (shim.has_threads && !is_noted && is_programs(hook) && shim_answer_is_wanted() &&
        !atomic_exchange(&is_noted, true))
        shim_answer_note(ANSWER_LISTENED);
    return shim_on_blocking(hook);
}

Word shim_on_sleep(Hook *hook)
{
    if (!is_programs(hook))
        return (Word)forward(hook);
    shim_help_others();
    uint64_t handled = shim_thread.signals_handled;
    WaitOutcome outcome = {.result = -1, .error = EINTR};
    shim_delivery_begin_wait();
    if (shim_side_wait_is_interrupted()) {
        end_under_mask(hook->id == HOOK_sigsuspend ? shim_pointer(hook->args[0]) : NULL);
    } else {
        outcome.result = wait_for_real(hook);
        outcome.error = errno;
        shim_delivery_end_wait();
    }
    if (shim_thread.signals_handled != handled)
        exchange_outcome(hook, &outcome);
    errno = outcome.error;
    return (Word)outcome.result;
}
