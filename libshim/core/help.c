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
    const ShimThread *_Atomic offerer;
    _Atomic pid_t offerer_id;
    _Atomic uint32_t waiters, is_parked, is_standing_in;
} help;

static _Thread_local bool is_counted;

static bool may_call_mpi(void)
{
    if (!shim.enabled || shim_thread.call || shim_thread.locked || shim_thread.in_handler)
        return false;
    return shim.threaded ? shim_thread_is_named()
                         : help.offerer == &shim_thread && !shim_threads_are_serialized();
}

bool shim_help_change_waiting(bool is_waiting)
{
    bool was_waiting = is_counted;
    if (is_waiting && !was_waiting && may_call_mpi()) {
        is_counted = true;
        help.waiters++;
        if (help.is_parked)
            base_futex_wake_one(&help.waiters);
    } else if (!is_waiting && was_waiting) {
        is_counted = false;
        help.waiters--;
        while (!shim.threaded && help.is_standing_in)
            base_futex_wait(&help.is_standing_in, true);
    }
    return was_waiting;
}

static bool run_task(void)
{
    bool was_needed = false;
    shim_lock();
    shim_stack_run(help.task, &was_needed);
    shim_unlock();
    return was_needed;
}

void shim_help_others(void)
{
    if (LIKELY(!shim.offers_help) || !may_call_mpi())
        return;
    int saved = errno;
    bool was_waiting = shim_help_change_waiting(false);
    shim_thread.call = &(Call){0};
    run_task();
    shim_thread.call = NULL;
    shim_help_change_waiting(was_waiting);
    errno = saved;
}

/* One that only waits for a processor may be inside malloc, whose lock MPI would need. */
static bool offerer_is_running(void)
{
    char path[64];
    char text[16];
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", help.offerer_id);
    return base_path_read_text(path, text, sizeof text) && strncmp(text, "running", 7) == 0;
}

static bool stand_in(void)
{
    if (!shim.threaded && offerer_is_running())
        return false;
    help.is_standing_in = true;
    bool was_needed = help.waiters > 0 && run_task();
    help.is_standing_in = false;
    base_futex_wake_all(&help.is_standing_in);
    return was_needed;
}

static void *watch_waiters(void *unused)
{
    pthread_setname_np(pthread_self(), STAND_IN_NAME);
    shim_thread.call = &(Call){0};
    for (int64_t pause = FIRST_PAUSE;;) {
        base_futex_wait_for(&help.is_parked, false, pause);
        if (help.waiters > 0) {
            pause = stand_in() ? BUSY_PAUSE : MIN(2 * pause, LONGEST_PAUSE);
            continue;
        }
        help.is_parked = true;
        base_futex_wait(&help.waiters, 0);
        help.is_parked = false;
        pause = FIRST_PAUSE;
    }
    return unused;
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
    if (pthread_create(&thread, NULL, watch_waiters, NULL) == 0)
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void shim_help_offer(HelpTask *task)
{
    help.offerer = &shim_thread;
    help.offerer_id = (pid_t)KERNEL(gettid, 0);
    help.task = task;
    if (shim.offers_help)
        return;
    shim.offers_help = true;
    start_stand_in();
}
