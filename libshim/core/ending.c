#include "libshim/core/ending.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libshim/core/backtrace.h"
#include "libshim/core/dispatch.h"
#include "libshim/os/interpose.h"
#include "libshim/core/modules.h"
#include "libbase/now.h"

#if defined(__x86_64__)
#define STACK_POINTER(context) ((Word)(context)->uc_mcontext.gregs[REG_RSP])
#elif defined(__aarch64__)
#define STACK_POINTER(context) ((Word)(context)->uc_mcontext.sp)
#else
#define STACK_POINTER(context) ((void)(context), UINTPTR_MAX)
#endif

enum { ALTERNATE_STACK = 256 << 10, STACK_REACH = 64 << 10, ABORT_GRACE_SECONDS = 10 };

static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGSYS, SIGTRAP};
static const int requests[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGXCPU};

static struct sigaction previous[NSIG];
static bool is_watched[NSIG];
static bool was_handled[NSIG]; /* the program has had a handler of its own for it */
static pid_t rank_pid;

static bool is_ended(const Ending *ending)
{
    if (ending->kind == ENDING_ABORT || ending->kind == ENDING_MPI_ERROR ||
        (ending->kind == ENDING_CRASH && shim_threaded))
        return true;
    return ending->kind != ENDING_NONE && ending->calls == shim.status->calls;
}

/* The kind goes in before the backtrace, which may itself crash. */
static bool note(EndingKind kind, int code, const char *text, const void *signal_frame)
{
    Ending *ending = &shim.status->ending;
    if (is_ended(ending))
        return false;
    Call *call = shim_thread.call;
    shim_thread.call = call ? call : &(Call){0};
    ending->time = base_now(CLOCK_REALTIME);
    ending->code = code;
    ending->calls = shim.status->calls;
    ending->address = 0;
    ending->backtrace.frame_count = 0;
    snprintf(ending->text, sizeof ending->text, "%s", text ? text : "");
    atomic_signal_fence(memory_order_release);
    ending->kind = kind;
    if (kind != ENDING_EXIT || format_status_failed(shim.status))
        shim_backtrace_take(signal_frame, &ending->backtrace);
    shim_thread.call = call;
    return true;
}

void shim_ending_note(EndingKind kind, int code, const char *text)
{
    if (note(kind, code, text, NULL))
        shim.backend->ending(true);
}

void shim_ending_await(void)
{
    for (unsigned left = ABORT_GRACE_SECONDS; left > 0;)
        left = sleep(left);
    _exit(shim.status->ending.code);
}

/* A handler for a request to end often cleans up, and then raises the signal again. */
static bool is_own_fault(int number, const siginfo_t *info)
{
    bool is_fault = false;
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        is_fault |= faults[i] == number;
    if (info->si_code <= 0)
        return info->si_pid == rank_pid && (is_fault || !was_handled[number]);
    return is_fault;
}

/* Above the main thread's stack is what the kernel passed it, and above another's its variables. */
static Word stack_top(void)
{
    return gettid() == rank_pid ? getauxval(AT_RANDOM) : (Word)&shim_thread;
}

static void note_signal(int number, const siginfo_t *info, const ucontext_t *context,
                        const void *signal_frame)
{
    EndingKind kind = is_own_fault(number, info) ? ENDING_CRASH : ENDING_KILLED;
    if (!note(kind, number, NULL, signal_frame))
        return;
    if (kind == ENDING_CRASH && info->si_code > 0) {
        Word address = (Word)info->si_addr;
        shim.status->ending.address = address;
        shim.status->overflowed = number == SIGSEGV && address < stack_top() &&
                                  address + STACK_REACH >= STACK_POINTER(context);
    }
    const void *next = (const void *)previous[number].sa_handler;
    shim.backend->ending(next == SIG_DFL || number == SIGABRT ||
                         shim_module_kind(next) == MODULE_MPI);
}

static int set_action(int number, const struct sigaction *action, struct sigaction *old);

static void on_signal(int number, siginfo_t *info, void *context)
{
    int saved = errno;
    if (getpid() == rank_pid)
        note_signal(number, info, context, __builtin_return_address(0));

    const struct sigaction *next = &previous[number];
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
    struct sigaction *next = &previous[number];
    if (set_action(number, NULL, next) != 0 || next->sa_handler == SIG_IGN)
        return;
    struct sigaction action = *next;
    action.sa_sigaction = on_signal;
    action.sa_flags = (next->sa_flags & (SA_RESTART | SA_NODEFER)) | SA_SIGINFO | SA_ONSTACK;
    set_action(number, &action, NULL);
}

static void watch_signal(int number)
{
    is_watched[number] = true;
    step_in(number);
}

/* The program is shown the handler that it would have found, which it may call. A new handler
 * displaces ours, until the default or the one before it is back. */
static void after_change(int number, bool changed, struct sigaction *old)
{
    if (number <= 0 || number >= NSIG || !is_watched[number])
        return;
    if (old->sa_sigaction == on_signal)
        *old = previous[number];
    was_handled[number] |= old->sa_handler != SIG_DFL && old->sa_handler != SIG_IGN;
    struct sigaction now;
    if (changed && set_action(number, NULL, &now) == 0 &&
        (now.sa_handler == SIG_DFL || now.sa_handler == previous[number].sa_handler))
        step_in(number);
}

INTERPOSE(int, sigaction, int number, const struct sigaction *action, struct sigaction *old)
{
    struct sigaction own = {0};
    int result = NEXT(sigaction)(number, action, old ? old : &own);
    if (result == 0)
        after_change(number, action, old ? old : &own);
    return result;
}

static int set_action(int number, const struct sigaction *action, struct sigaction *old)
{
    return NEXT(sigaction)(number, action, old);
}

static sighandler_t after_signal(int number, sighandler_t handler)
{
    struct sigaction old = {.sa_handler = handler};
    if (handler != SIG_ERR)
        after_change(number, true, &old);
    return old.sa_handler;
}

INTERPOSE(sighandler_t, signal, int number, sighandler_t handler)
{
    return after_signal(number, NEXT(signal)(number, handler));
}

/* What `signal` means in a program that is compiled as strict ISO C. */
INTERPOSE(sighandler_t, __sysv_signal, int number, sighandler_t handler)
{
    return after_signal(number, NEXT(__sysv_signal)(number, handler));
}

/* No handler sees SIGKILL, but a rank that sends it to itself can be seen doing so. */
static void note_suicide(pid_t target, int number)
{
    if (number == SIGKILL && rank_pid && target == rank_pid && getpid() == rank_pid)
        shim_ending_note(ENDING_KILLED, SIGKILL, NULL);
}

INTERPOSE(int, kill, pid_t target, int number)
{
    note_suicide(target, number);
    return NEXT(kill)(target, number);
}

INTERPOSE(int, raise, int number)
{
    note_suicide(rank_pid, number);
    return NEXT(raise)(number);
}

static void on_fork(void)
{
    shim_dispatch_enable(false);
    shim.backend->forked();
}

static pthread_key_t stack_key;
static _Atomic bool has_stack_key;

static void drop_stack(void *memory)
{
    stack_t stack;
    if (sigaltstack(NULL, &stack) == 0 && stack.ss_sp == memory &&
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) != 0)
        return;
    munmap(memory, ALTERNATE_STACK);
}

void shim_ending_watch_thread(void)
{
    stack_t stack;
    if (!has_stack_key || sigaltstack(NULL, &stack) != 0 || !(stack.ss_flags & SS_DISABLE))
        return;
    void *memory =
        mmap(NULL, ALTERNATE_STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return;
    pthread_setspecific(stack_key, memory);
    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = ALTERNATE_STACK}, NULL);
}

void shim_ending_watch(void)
{
    rank_pid = getpid();
    shim_backtrace_prepare();
    has_stack_key = pthread_key_create(&stack_key, drop_stack) == 0;
    shim_ending_watch_thread();
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        watch_signal(faults[i]);
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        watch_signal(requests[i]);
    pthread_atfork(NULL, NULL, on_fork);
}

static void on_process_exit(int code, void *unused)
{
    (void)unused;
    if (getpid() == rank_pid)
        shim_ending_note(ENDING_EXIT, code & 0xff, NULL);
}

/* Registered before the program's own, this runs after them: they may still call MPI. */
static __attribute__((constructor)) void watch_exit(void)
{
    on_exit(on_process_exit, NULL);
}
