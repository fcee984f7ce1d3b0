#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "libshim/core/modules.h"
#include "libshim/os/answer.h"
#include "libshim/os/hooks.h"
#include "libshim/serial/baton.h"

typedef enum { BLOCKS_NEVER, BLOCKS_SELDOM, BLOCKS_OFTEN } Blocking;

static Blocking blocking_of(const Hook *hook, HookHandler *handler)
{
    static HookHandler *const seldom[] = {
        shim_on_mutex,      shim_on_mtx,       shim_on_spin, shim_on_read_lock,
        shim_on_write_lock, shim_on_semaphore, shim_on_once, shim_on_guard_acquire};
    static HookHandler *const often[] = {
        shim_on_condition_wait, shim_on_barrier,    shim_on_join,     shim_on_try_join,
        shim_on_sleep,          shim_on_timed_wait, shim_on_blocking, shim_on_listening};
    for (size_t i = 0; i < COUNT_OF(seldom); i++)
        if (handler == seldom[i])
            return BLOCKS_SELDOM;
    for (size_t i = 0; i < COUNT_OF(often); i++)
        if (handler == often[i])
            return BLOCKS_OFTEN;
    int command = (int)hook->args[2] & FUTEX_CMD_MASK;
    return hook->id == HOOK_syscall && (long)hook->args[0] == SYS_futex &&
                   (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET)
               ? BLOCKS_OFTEN
               : BLOCKS_NEVER;
}

static _Thread_local void (*once_routine)(void);

static void run_once_routine(void)
{
    void (*routine)(void) = once_routine;
    shim_serial_take();
    routine();
    shim_serial_leave(false);
}

/* C++ waits for futures, atomics and static variables this way. Whatever ended the wait has
 * happened again by the time that a replay has the baton, so it need not wait, and could miss its
 * waking. */
static Word wait_on_futex(Hook *hook)
{
    uint64_t key = shim_answer_key("futex", "");
    Answer answer;
    int error;
    if (shim_answer_recall(key, &answer) && answer.size == sizeof error) {
        memcpy(&error, answer.data, sizeof error);
    } else {
        error = (long)shim_on_syscall(hook) < 0 && errno != EAGAIN ? errno : 0;
        shim_answer_keep(key, &error, sizeof error);
    }
    errno = error ? error : errno;
    return error ? (Word)-1 : 0;
}

static void take_if_cancelled(void *unused)
{
    (void)unused;
    shim_serial_take();
}

Word shim_serial_run_hook(Hook *hook, HookHandler *handler)
{
    Blocking blocking = blocking_of(hook, handler);
    if (blocking == BLOCKS_NEVER || shim_sites_is_runtime(hook->caller) ||
        !shim_serial_leave(blocking == BLOCKS_OFTEN))
        return handler(hook);
    if (handler == shim_on_once) {
        once_routine = (void (*)(void))shim_pointer(hook->args[1]);
        hook->args[1] = (Word)run_once_routine;
    }
    Word result;
    pthread_cleanup_push(take_if_cancelled, NULL);
    result = hook->id == HOOK_syscall ? wait_on_futex(hook) : handler(hook);
    pthread_cleanup_pop(true);
    return result;
}

/* The standard input is a pipe in a job, and may be a file for a rank alone. Output only waits for
 * the launcher. */
static bool may_wait_for_thread(int fd, bool reads)
{
    struct stat about = {0};
    if (fd <= STDERR_FILENO)
        return fd == STDIN_FILENO && reads;
    return KERNEL(fstat, fd, &about) == 0 && !S_ISREG(about.st_mode) && !S_ISDIR(about.st_mode) &&
           !(KERNEL(fcntl, fd, F_GETFL) & O_NONBLOCK);
}

static bool is_ready(int fd, bool reads, bool waits)
{
    struct pollfd request = {fd, reads ? POLLIN : POLLOUT, 0};
    return KERNEL(ppoll, &request, 1, waits ? NULL : &(struct timespec){0}) > 0;
}

static void make(Syscall *call)
{
    if (!shim_syscall_dispatch(call))
        shim_syscall_make(call);
}

/* poll never begins again after a signal, and a read does unless the handler was set not to. */
static bool some_signal_interrupts(void)
{
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL &&
            action.sa_handler != SIG_IGN && !(action.sa_flags & SA_RESTART) &&
            shim_module_kind((const void *)action.sa_handler) == MODULE_PROGRAM)
            return true;
    }
    return false;
}

/* A read is made with the baton once it can be, so that it gets what was written by that turn. */
static bool read_in_turn(Syscall *call)
{
    int fd = (int)call->args[0];
    bool is_interrupted = false;
    while (!is_interrupted && shim_thread.has_baton &&
           shim_side_serial_reach_syscall((unsigned)call->number, !is_ready(fd, true, false))) {
        shim_thread.has_baton = false;
        while (!is_interrupted && !is_ready(fd, true, true))
            is_interrupted = some_signal_interrupts();
        call->result = -EINTR;
        shim_serial_take();
    }
    return is_interrupted;
}

bool shim_serial_make_syscall(Syscall *call)
{
    long number = call->number;
    bool reads = number == SYS_read || number == SYS_readv;
    bool writes = number == SYS_write || number == SYS_writev;
    int fd = (int)call->args[0];
    if (!shim_serial_is_on() || !shim_serial_may_switch() || shim_thread.call ||
        (reads || writes ? !may_wait_for_thread(fd, reads)
                         : number != SYS_wait4 || call->args[2] & WNOHANG))
        return false;
    if (reads)
        return read_in_turn(call);
    bool would_block =
        number != SYS_write || call->args[2] > PIPE_BUF || !is_ready(fd, false, false);
    if (!shim_side_serial_reach_syscall((unsigned)number, would_block))
        return false;
    shim_thread.has_baton = false;
    make(call);
    shim_serial_take();
    return true;
}
