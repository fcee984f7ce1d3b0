#include "libshim/os/handlers.h"

#include <ucontext.h>

#include "libbase/kernel.h"
#include "libshim/core/modules.h"
#include "libshim/core/delivery.h"
#include "libshim/core/thread_status.h"
#include "libshim/os/hooks.h"

/* Only the kernel may send a signal with the kernel's codes to another thread. So a forwarded one
 * has its code in si_errno, added to this. */
enum { FORWARDED = 0x6d700000, CODE_RANGE = 256 };

enum { TIMERS = 1024 };

static struct {
    struct sigaction actions[NSIG];
    sigset_t main_mask; /* as the program last set it */
    const void *_Atomic signal_frame;
    void *timer_values[TIMERS];
    _Atomic uint32_t timer_count;
} handlers;

void shim_handlers_set_mask(const sigset_t *mask)
{
    KERNEL(rt_sigprocmask, SIG_SETMASK, mask, NULL, NSIG / 8);
}

void shim_handlers_block(sigset_t *before)
{
    sigset_t all;
    sigfillset(&all);
    sigemptyset(before);
    KERNEL(rt_sigprocmask, SIG_SETMASK, &all, before, NSIG / 8);
}

void shim_handlers_note_mask(void)
{
    if (shim_thread.name == 0)
        KERNEL(rt_sigprocmask, SIG_BLOCK, NULL, &handlers.main_mask, NSIG / 8);
}

static void call_handler(const struct sigaction *action, siginfo_t *info, ucontext_t *context,
                         const sigset_t *mask)
{
    sigset_t during;
    sigorset(&during, mask, &action->sa_mask);
    if (!(action->sa_flags & SA_NODEFER))
        sigaddset(&during, info->si_signo);
    if (action->sa_flags & SA_RESETHAND)
        sigaction(info->si_signo, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    shim_handlers_set_mask(&during);
    if (action->sa_flags & SA_SIGINFO)
        action->sa_sigaction(info->si_signo, info, context);
    else
        action->sa_handler(info->si_signo);
    shim_handlers_block(&during);
}

/* A handler is the program's own code, even if it interrupts MPI. */
bool shim_handlers_run(siginfo_t *info, ucontext_t *context, const sigset_t *mask)
{
    struct sigaction action = handlers.actions[info->si_signo];
    if (!action.sa_handler)
        return false;
    ShimThread before = shim_thread;
    shim_thread.call = NULL;
    shim_thread.in_handler = true;
    shim_thread.interrupts_mpi |= before.call && context;
    ucontext_t here = {0};
    if (!context)
        getcontext(&here);
    here.uc_sigmask = *mask;
    call_handler(&action, info, context ? context : &here, mask);
    shim_thread.call = before.call;
    shim_thread.in_handler = before.in_handler;
    shim_thread.interrupts_mpi = before.interrupts_mpi;
    shim_thread.wait_is_broken = true;
    return true;
}

static bool is_self_sent(const siginfo_t *info)
{
    return (info->si_code == SI_USER || info->si_code == SI_TKILL || info->si_code == SI_QUEUE) &&
           info->si_pid == shim.rank_pid;
}

/* These tell of children, descriptors and the terminal, which are real in a replay too. */
static bool tells_of_the_present(int number)
{
    return number == SIGCHLD || number == SIGIO || number == SIGURG || number == SIGWINCH ||
           number == SIGCONT || number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* MPI's threads have no events, and the main thread could as well have been chosen. */
static void forward_to_main_thread(siginfo_t info)
{
    info.si_errno = FORWARDED + info.si_code;
    info.si_code = SI_QUEUE;
    KERNEL(rt_tgsigqueueinfo, shim.rank_pid, shim.rank_pid, info.si_signo, &info);
}

static __attribute__((nonnull)) void on_signal(int number, siginfo_t *info, void *untyped)
{
    ucontext_t *context = untyped;
    int saved = errno;
    handlers.signal_frame = __builtin_return_address(0);
    if (info->si_code == SI_QUEUE && info->si_errno > FORWARDED - CODE_RANGE) {
        info->si_code = info->si_errno - FORWARDED;
        info->si_errno = 0;
    }
    /* A job that hangs is ended with this signal, whatever the program makes of it. */
    if (number == SIGTERM)
        shim_threads_locate_waiting(__builtin_return_address(0));
    if (KERNEL(getpid, 0) != shim.rank_pid || is_self_sent(info)) {
        shim_handlers_run(info, context, &context->uc_sigmask);
    } else if (tells_of_the_present(number)) {
        shim_side_signal_pass(number);
        shim_handlers_run(info, context, &context->uc_sigmask);
    } else if (shim_thread_is_named() || sigismember(&handlers.main_mask, number)) {
        shim_side_signal_arrive(info, context);
    } else {
        forward_to_main_thread(*info);
    }
    errno = saved;
}

static bool is_fault(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL ||
           number == SIGABRT || number == SIGSYS || number == SIGTRAP;
}

/* ThreadSanitizer puts a handler of its own in front of each, and holds signals by itself. */
extern char thread_sanitizer[] __asm__("__tsan_init") __attribute__((weak, visibility("default")));

static bool is_programs(sighandler_t handler)
{
    return handler != SIG_DFL && handler != SIG_IGN && !thread_sanitizer &&
           shim_module_kind((const void *)handler) == MODULE_PROGRAM;
}

bool shim_handlers_adopt(int number)
{
    struct sigaction action;
    if (is_fault(number) || HOOK_REAL(sigaction)(number, NULL, &action) != 0)
        return false;
    if (action.sa_sigaction == on_signal)
        return true;
    if (!is_programs(action.sa_handler)) {
        handlers.actions[number].sa_handler = NULL;
        return false;
    }
    handlers.actions[number] = action;
    action.sa_sigaction = on_signal;
    action.sa_flags = (int)(action.sa_flags & ~(SA_RESETHAND | SA_NODEFER)) | SA_SIGINFO;
    sigfillset(&action.sa_mask);
    return HOOK_REAL(sigaction)(number, &action, NULL) == 0;
}

void shim_handlers_conceal(int number, struct sigaction *action)
{
    if (action->sa_sigaction == on_signal)
        *action = handlers.actions[number];
}

const void *shim_handlers_signal_frame(void)
{
    return handlers.signal_frame;
}

bool shim_handlers_is_profiler(int number)
{
    return number == SIGPROF && handlers.actions[number].sa_flags & SA_SIGINFO;
}

Word shim_on_timer_create(Hook *hook)
{
    const struct sigevent *event = shim_pointer(hook->args[1]);
    if (event && shim_module_kind(hook->caller) == MODULE_PROGRAM)
        handlers.timer_values[++handlers.timer_count % TIMERS] = event->sigev_value.sival_ptr;
    return shim_hook_forward(hook);
}

uint32_t shim_handlers_timer_number(const siginfo_t *info)
{
    uint32_t count = info->si_code == SI_TIMER ? handlers.timer_count : 0;
    for (uint32_t number = count; number > 0 && count - number < TIMERS; number--)
        if (handlers.timer_values[number % TIMERS] == info->si_value.sival_ptr)
            return number;
    return 0;
}

void shim_handlers_set_timer_value(siginfo_t *info, uint32_t number)
{
    if (number)
        info->si_value.sival_ptr = handlers.timer_values[number % TIMERS];
}
