#include "libshim/core/help.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>

#include "libbase/futex.h"
#include "libbase/path.h"
#include "libcontrol/snapshot.h"
#include "libshim/core/stack.h"
#include "libshim/core/thread.h"

/* Nanoseconds between the stand-in's looks: while it is needed, at first, and at most. */
enum { BUSY_PAUSE = 200000, FIRST_PAUSE = 10000000, LONGEST_PAUSE = 100000000 };

static struct {
    HelpTask *_Atomic task;
    _Atomic Word offers; /* a stand-in lives for one of them */
    _Atomic uint32_t bell, parked;
    _Atomic uint32_t waiters;  /* in a threaded rank */
    _Atomic uint64_t rounding; /* of the thread that began to wait last */

    /* In any other rank. The first two are ids of threads. */
    _Atomic pid_t owner, waiter;
    _Atomic uint32_t is_helping;
} help;

static _Thread_local struct {
    pid_t id;
    bool is_waiting;
} own;

static pid_t own_id(void)
{
    return own.id ? own.id : (own.id = (pid_t)KERNEL(gettid, 0));
}

/* MPI's progress adds up what others accumulate, and must round as the program has chosen. libm's
 * functions for this would be one more library to link. */
static uint64_t get_rounding(void)
{
    uint64_t state = 0;
#if defined(__x86_64__)
    uint16_t x87;
    __asm__ volatile("fnstcw %0" : "=m"(x87));
    state = (uint64_t)x87 << 32 | __builtin_ia32_stmxcsr();
#elif defined(__aarch64__)
    __asm__ volatile("mrs %0, fpcr" : "=r"(state));
#endif
    return state;
}

static void set_rounding(uint64_t state)
{
#if defined(__x86_64__)
    uint16_t x87 = (uint16_t)(state >> 32);
    __asm__ volatile("fnclex; fldcw %0" : : "m"(x87));
    __builtin_ia32_ldmxcsr((uint32_t)state);
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"(state));
#else
    (void)state;
#endif
}

static bool may_help(void)
{
    if (!help.task || !shim.enabled || shim_thread.call || shim_thread.locked ||
        shim_thread.in_handler || shim_threads_are_serialized())
        return false;
    return shim.threaded ? shim_thread_is_named() : help.owner == own_id();
}

/* The thread counts as in MPI meanwhile, so that a replay does not take it for stuck. */
static void await_helper(void)
{
    Call *call = shim_thread.call;
    shim_thread.call = call ? call : &(Call){0};
    while (help.is_helping)
        base_futex_wait(&help.is_helping, true);
    shim_thread.call = call;
}

static void ring(void)
{
    help.bell++;
    base_futex_wake_all(&help.bell);
}

bool shim_help_change_waiting(bool is_waiting)
{
    bool was_waiting = own.is_waiting;
    if (is_waiting && !was_waiting && may_help()) {
        own.is_waiting = true;
        help.rounding = get_rounding();
        if (shim.threaded)
            help.waiters++;
        else
            help.waiter = own_id();
        if (help.parked)
            ring();
    } else if (!is_waiting && was_waiting) {
        own.is_waiting = false;
        pid_t id = own_id();
        if (shim.threaded)
            help.waiters--;
        else if (atomic_compare_exchange_strong(&help.waiter, &id, 0))
            await_helper();
    }
    return was_waiting;
}

void shim_help_take_over(void)
{
    if (help.owner == own_id())
        return;
    help.owner = own_id();
    await_helper();
}

static bool run_task(void)
{
    bool was_needed = false;
    shim_lock();
    HelpTask *task = help.task;
    if (task)
        shim_stack_run(task, &was_needed);
    shim_unlock();
    return was_needed;
}

/* Runs the task if `thread` is still the owner once others are sure to see that it runs. */
static bool help_for(const _Atomic pid_t *thread)
{
    if (shim.threaded)
        return run_task();
    if (atomic_exchange(&help.is_helping, true))
        return false;
    bool was_needed = *thread == help.owner && run_task();
    help.is_helping = false;
    base_futex_wake_all(&help.is_helping);
    return was_needed;
}

/* The child of a vfork has the rank's memory, but may have closed MPI's descriptors. */
void shim_help_others(void)
{
    if (LIKELY(!shim.has_offered_help) || !may_help() || KERNEL(getpid, 0) != shim.rank_pid)
        return;
    int saved = errno;
    bool was_waiting = shim_help_change_waiting(false);
    shim_thread.call = &(Call){0};
    _Atomic pid_t self = own_id();
    help_for(&self);
    shim_thread.call = NULL;
    shim_help_change_waiting(was_waiting);
    errno = saved;
}

/* One that only waits for a processor may be inside malloc, whose lock MPI would need. */
static bool is_running(pid_t thread)
{
    char path[64];
    char text[16];
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", thread);
    return base_path_read_text(path, text, sizeof text) && strncmp(text, "running", 7) == 0;
}

static bool stand_in(void)
{
    if (shim.has_user_operation || (!shim.threaded && is_running(help.waiter)))
        return false;
    set_rounding(help.rounding);
    return help_for(&help.waiter);
}

static bool has_waiter(void)
{
    return help.waiters > 0 || help.waiter == help.owner;
}

static void *watch_waiters(void *offer)
{
    pthread_setname_np(pthread_self(), STAND_IN_NAME);
    shim_thread.call = &(Call){0};
    for (int64_t pause = FIRST_PAUSE; help.offers == (Word)offer;) {
        base_futex_wait_for(&help.bell, help.bell, pause);
        if (has_waiter()) {
            pause = stand_in() ? BUSY_PAUSE : MIN(2 * pause, LONGEST_PAUSE);
            continue;
        }
        uint32_t rung = help.bell;
        help.parked++;
        if (!has_waiter() && help.offers == (Word)offer)
            base_futex_wait(&help.bell, rung);
        help.parked--;
        pause = FIRST_PAUSE;
    }
    shim_thread.call = NULL;
    return NULL;
}

/* It must take none of the program's signals, but a crash of its own is the rank's. */
static void start_stand_in(void)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSYS, SIGTRAP};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    pthread_t thread;
    if (pthread_create(&thread, NULL, watch_waiters, shim_pointer(help.offers)) == 0)
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void shim_help_offer(HelpTask *task)
{
    if (task == help.task)
        return;
    help.owner = own_id();
    help.task = task;
    help.offers++;
    shim.has_offered_help = true;
    ring();
    if (task)
        start_stand_in();
}
