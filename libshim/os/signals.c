#include "libshim/os/signals.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libbase/system.h"
#include "libshim/core/ending.h"
#include "libshim/core/modules.h"
#include "libshim/core/thread_status.h"
#include "libshim/core/delivery.h"
#include "libshim/os/handlers.h"
#include "libshim/os/hooks.h"
#include "libshim/os/pid.h"
#include "libshim/os/python.h"
#include "libshim/os/syscalls.h"
#include "libshim/patch/probe.h"

#if defined(__x86_64__)
#define STACK_POINTER(context) ((Word)(context)->uc_mcontext.gregs[REG_RSP])
#elif defined(__aarch64__)
#define STACK_POINTER(context) ((Word)(context)->uc_mcontext.sp)
#else
#define STACK_POINTER(context) ((void)(context), UINTPTR_MAX)
#endif

enum { ALTERNATE_STACK = 256 << 10, STACK_REACH = 64 << 10 };

static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGSYS, SIGTRAP};
static const int requests[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGXCPU};

static struct {
    struct sigaction previous[NSIG];
    bool is_watched[NSIG];
    bool was_handled[NSIG];  /* the program has had a handler of its own for it */
    pthread_key_t stack_key; /* frees a thread's alternate stack */
    _Atomic bool has_stack_key;
    _Atomic bool adopts; /* the side records or replays the signals that the program handles */
} signals;

/* A handler for a request to end often cleans up, and then raises the signal again. */
static bool is_own_fault(int number, const siginfo_t *info)
{
    bool is_fault = false;
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        is_fault |= faults[i] == number;
    if (info->si_code <= 0)
        return info->si_pid == KERNEL(getpid, 0) && (is_fault || !signals.was_handled[number]);
    return is_fault;
}

/* Above the main thread's stack is what the kernel passed it, and above another's its variables. */
static Word stack_top(void)
{
    return gettid() == shim.rank_pid ? getauxval(AT_RANDOM) : (Word)&shim_thread;
}

static void note_signal(int number, const siginfo_t *info, const ucontext_t *context,
                        const void *signal_frame)
{
    EndingKind kind = is_own_fault(number, info) ? ENDING_CRASH : ENDING_KILLED;
    const void *next = (const void *)signals.previous[number].sa_handler;
    bool certain = next == SIG_DFL || number == SIGABRT || shim_module_kind(next) == MODULE_MPI;
    if (!shim_ending_store(kind, number, NULL, signal_frame, certain))
        return;
    if (kind == ENDING_CRASH && info->si_code > 0 && !shim.status->raised) {
        Word address = (Word)info->si_addr;
        shim.status->ending.address = address;
        shim.status->overflowed = number == SIGSEGV && address < stack_top() &&
                                  address + STACK_REACH >= STACK_POINTER(context);
    }
    shim_ending_tell(certain);
}

/* Other threads may have made calls since the ending was stored, as if the rank had survived it. */
static void locate_threads(int number, const void *signal_frame)
{
    Ending *ending = &shim.status->ending;
    if (ending->kind != ENDING_KILLED || ending->code != number)
        return;
    if (signals.previous[number].sa_handler != SIG_DFL) {
        shim_threads_locate_waiting(signal_frame);
        return;
    }
    shim_threads_locate_and_stop(signal_frame);
    ending->calls = shim.status->calls;
}

static int set_action(int number, const struct sigaction *action, struct sigaction *old)
{
    return HOOK_REAL(sigaction)(number, action, old);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    if (number == SIGSYS && shim_syscall_catch(info, context))
        return;
    int saved = errno;
    /* A fault in an instruction that a probe has moved is shown to all at the instruction's place.
     */
    mcontext_t *state = &((ucontext_t *)context)->uc_mcontext;
    mcontext_t interrupted = *state;
    Probe *probe = shim_probe_find_origin(context);
    if (shim_ending_is_watched()) {
        note_signal(number, info, context, __builtin_return_address(0));
        locate_threads(number, __builtin_return_address(0));
    }
    if (probe && info->si_code > 0 && is_own_fault(number, info))
        shim_probe_remove(probe);
    if (probe && !probe->is_removed)
        *state = interrupted;

    const struct sigaction *next = &signals.previous[number];
    if (next->sa_handler == SIG_DFL || next->sa_flags & SA_RESETHAND)
        set_action(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (next->sa_handler == SIG_DFL)
        raise(number);
    else if (next->sa_flags & SA_SIGINFO)
        next->sa_sigaction(number, info, context);
    else
        next->sa_handler(number);

    /* A handler that mends the fault and returns, as a garbage collector's does, is no ending. */
    struct sigaction now;
    Ending *ending = &shim.status->ending;
    if (ending->kind == ENDING_CRASH && ending->code == number && number != SIGABRT &&
        set_action(number, NULL, &now) == 0 && now.sa_sigaction == on_signal &&
        next->sa_handler != SIG_DFL)
        ending->kind = ENDING_NONE;
    errno = saved;
}

static void step_in(int number)
{
    struct sigaction *next = &signals.previous[number];
    if (set_action(number, NULL, next) != 0 || next->sa_handler == SIG_IGN)
        return;
    struct sigaction action = *next;
    action.sa_sigaction = on_signal;
    action.sa_flags = (next->sa_flags & (SA_RESTART | SA_NODEFER)) | SA_SIGINFO | SA_ONSTACK;
    set_action(number, &action, NULL);
}

static void watch_signal(int number)
{
    signals.is_watched[number] = true;
    if (!signals.adopts || !shim_handlers_adopt(number))
        step_in(number);
}

/* The program is shown the handler that it would have found, which it may call. A new handler
 * displaces ours, until the default or the one before it is back. */
static void after_change(int number, bool changed, struct sigaction *old)
{
    if (number <= 0 || number >= NSIG)
        return;
    shim_handlers_conceal(number, old);
    if (changed && signals.adopts)
        shim_handlers_adopt(number);
    if (!signals.is_watched[number])
        return;
    if (old->sa_sigaction == on_signal)
        *old = signals.previous[number];
    signals.was_handled[number] |= old->sa_handler != SIG_DFL && old->sa_handler != SIG_IGN;
    struct sigaction now;
    if (changed && set_action(number, NULL, &now) == 0 &&
        (now.sa_handler == SIG_DFL || now.sa_handler == signals.previous[number].sa_handler))
        step_in(number);
}

/* A held signal is for the handler that it found, and none may reach a new one unseen. */
static void begin_change(const Hook *hook, sigset_t *mask)
{
    if (signals.adopts && hook->args[1] && !shim_thread.call && !shim_thread.in_clock &&
        shim_module_kind(hook->caller) == MODULE_PROGRAM)
        shim_delivery_event();
    shim_handlers_block(mask);
}

Word shim_on_sigaction(Hook *hook)
{
    if (shim_python_adopt_handler((int)hook->args[0], shim_pointer(hook->args[1])))
        return 0;
    struct sigaction own = {0};
    Word *old = &hook->args[2];
    *old = *old ? *old : (Word)&own;
    sigset_t mask;
    begin_change(hook, &mask);
    Word result = shim_hook_forward(hook);
    if ((int)result == 0)
        after_change((int)hook->args[0], hook->args[1], shim_pointer(*old));
    shim_handlers_set_mask(&mask);
    return result;
}

Word shim_on_signal(Hook *hook)
{
    sigset_t mask;
    begin_change(hook, &mask);
    struct sigaction old = {.sa_handler = (sighandler_t)shim_pointer(shim_hook_forward(hook))};
    if (old.sa_handler != SIG_ERR)
        after_change((int)hook->args[0], true, &old);
    shim_handlers_set_mask(&mask);
    return (Word)old.sa_handler;
}

/* No handler sees SIGKILL, but a rank that sends it to itself can be seen doing so. */
static void note_suicide(pid_t target, int number)
{
    if (number == SIGKILL && shim.rank_pid && target == shim.rank_pid && getpid() == shim.rank_pid)
        shim_ending_note(ENDING_KILLED, SIGKILL, NULL);
}

Word shim_on_kill(Hook *hook)
{
    Word result;
    if (!shim_pid_aim_signal(hook, &result))
        return result;
    note_suicide((pid_t)hook->args[0], (int)hook->args[1]);
    return shim_hook_forward(hook);
}

Word shim_on_raise(Hook *hook)
{
    note_suicide(shim.rank_pid, (int)hook->args[0]);
    return shim_hook_forward(hook);
}

static void drop_stack(void *memory)
{
    stack_t stack;
    if (sigaltstack(NULL, &stack) == 0 && stack.ss_sp == memory &&
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) != 0)
        return;
    munmap(memory, ALTERNATE_STACK);
}

static void give_stack(void)
{
    stack_t stack;
    if (!signals.has_stack_key || sigaltstack(NULL, &stack) != 0 || !(stack.ss_flags & SS_DISABLE))
        return;
    void *memory =
        mmap(NULL, ALTERNATE_STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return;
    pthread_setspecific(signals.stack_key, memory);
    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = ALTERNATE_STACK}, NULL);
}

void shim_signals_watch_thread(void)
{
    give_stack();
    if (signals.adopts && shim_side_signals_open())
        shim_delivery_event();
}

static const int early_faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};

void shim_signals_watch_early(void (*report)(void))
{
    shim_ending_watch_early(report);
    for (size_t i = 0; i < COUNT_OF(early_faults); i++)
        watch_signal(early_faults[i]);
}

void shim_signals_unwatch_early(void)
{
    for (size_t i = 0; shim.early_report && i < COUNT_OF(early_faults); i++) {
        int number = early_faults[i];
        struct sigaction now;
        if (set_action(number, NULL, &now) == 0 && now.sa_sigaction == on_signal)
            set_action(number, &signals.previous[number], NULL);
        signals.is_watched[number] = false;
    }
    shim_ending_watch_early(NULL);
}

void shim_signals_watch(void)
{
    signals.has_stack_key = pthread_key_create(&signals.stack_key, drop_stack) == 0;
    give_stack();
    shim_handlers_note_mask();
    signals.adopts = shim_side_signals_open();
    for (int number = 1; signals.adopts && number < NSIG; number++)
        shim_handlers_adopt(number);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        watch_signal(faults[i]);
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        watch_signal(requests[i]);
}
