#include "libshim/os/risk.h"

#include <signal.h>
#include <stdatomic.h>
#include <time.h>

#include "libbase/kernel.h"
#include "libshim/os/hooks.h"

enum { TICK_NANOSECONDS = 100000000 };

/* The first is the timer's. It is ignored by default, and debuggers pass it without a word. */
static const int caught[] = {SIGURG, SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL};

static struct {
    atomic_flag is_taken;
    pid_t thread;
    bool (*is_due)(void);
    void *way_out[5];
    struct sigaction previous[NSIG];
} risk;

/* Another thread's fault comes again once this returns, and then finds the old handler. */
static void on_signal(int number)
{
    bool is_own = KERNEL(gettid, 0) == risk.thread;
    if (is_own && (number != SIGURG || risk.is_due()))
        __builtin_longjmp(risk.way_out, 1);
    if (number != SIGURG)
        HOOK_REAL(sigaction)(number, &risk.previous[number], NULL);
}

static __attribute__((noinline)) bool attempt(void (*work)(void), const sigset_t *signals)
{
    if (__builtin_setjmp(risk.way_out))
        return false;
    KERNEL(rt_sigprocmask, SIG_UNBLOCK, signals, NULL, NSIG / 8);
    work();
    KERNEL(rt_sigprocmask, SIG_BLOCK, signals, NULL, NSIG / 8);
    return true;
}

static int start_timer(void)
{
    int timer = -1;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG};
    event._sigev_un._tid = risk.thread;
    struct itimerspec setting = {{0, TICK_NANOSECONDS}, {0, TICK_NANOSECONDS}};
    KERNEL(timer_create, CLOCK_MONOTONIC, &event, &timer);
    KERNEL(timer_settime, timer, 0, &setting);
    return timer;
}

bool shim_risk_run(void (*work)(void), bool (*is_due)(void))
{
    if (atomic_flag_test_and_set(&risk.is_taken))
        return false;
    risk.thread = (pid_t)KERNEL(gettid, 0);
    risk.is_due = is_due;
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK | SA_RESTART};
    sigset_t before = {0};
    for (size_t i = 0; i < COUNT_OF(caught); i++)
        sigaddset(&action.sa_mask, caught[i]);
    KERNEL(rt_sigprocmask, SIG_BLOCK, &action.sa_mask, &before, NSIG / 8);
    for (size_t i = 0; i < COUNT_OF(caught); i++)
        HOOK_REAL(sigaction)(caught[i], &action, &risk.previous[caught[i]]);
    int timer = start_timer();
    bool has_returned = attempt(work, &action.sa_mask);
    KERNEL(timer_delete, timer);
    for (size_t i = 0; i < COUNT_OF(caught); i++)
        HOOK_REAL(sigaction)(caught[i], &risk.previous[caught[i]], NULL);
    KERNEL(rt_sigprocmask, SIG_SETMASK, &before, NULL, NSIG / 8);
    atomic_flag_clear(&risk.is_taken);
    return has_returned;
}
