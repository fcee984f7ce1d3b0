#include "libshim/core/thread_status.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>

#include "libbase/kernel.h"
#include "libbase/map.h"
#include "libbase/now.h"
#include "libbase/table.h"
#include "libshim/core/backtrace.h"

/* glibc keeps this signal for itself, to change every thread's user id. So a program can neither
 * block it nor see its handler, and debuggers let it pass. */
enum { LOCATE_SIGNAL = __SIGRTMIN + 1 };

/* Nanoseconds. Open MPI's launcher allows a second between SIGTERM and SIGKILL. */
static const uint64_t PATIENCE = 700000000, NAP = 200000;

typedef void (*SignalHandler)(int, siginfo_t *, void *);

/* The kernel's struct sigaction: libc's function refuses that signal. */
typedef struct {
    SignalHandler handler;
    unsigned long flags, rest[4];
} KernelAction;

static struct {
    _Atomic pid_t locker; /* the thread that is taking or giving up an entry */
    Table entries;        /* by the hash of the index */
    _Atomic uint32_t count;
    char *path; /* NULL until the table is open */
    uint32_t *has_file;
    bool is_closed;
    pthread_key_t key; /* gives up a thread's entry as it ends */
    bool has_key;
    ThreadStatus unseen;

    HolderFinder find_holder;
    _Atomic SignalHandler libc_handler;
    _Atomic bool is_dying;
    _Atomic uint32_t stopped;
} table;

static pid_t own_id(void)
{
    return (pid_t)KERNEL(gettid, 0);
}

/* The program's own locks may be hooked. False in a signal handler that has interrupted the holder.
 */
static bool lock(void)
{
    pid_t own = own_id();
    for (pid_t holder = 0; !atomic_compare_exchange_strong(&table.locker, &holder, own); holder = 0)
        if (holder == own || table.is_dying)
            return false;
        else
            KERNEL(sched_yield, 0);
    return true;
}

static _Atomic uint64_t *pointer_to(uint32_t index)
{
    return &base_table_put(&table.entries, base_hash(index + 1, 0) | 1, NULL)->values[0];
}

static ThreadStatus *entry_at(uint32_t index)
{
    return shim_pointer(*pointer_to(index));
}

/* Each entry is reached through its owner's shim_thread, whose address is kept beside it. */
static _Atomic uint64_t *owner_of(uint32_t index)
{
    return pointer_to(index) + 1;
}

static ThreadStatus *make_entry(uint32_t index)
{
    if (!table.path)
        return base_pages(sizeof(ThreadStatus));
    ThreadStatus *entry = format_threads_map(table.path, index);
    if (entry && table.has_file)
        *table.has_file = true;
    return entry;
}

static void give_up(void *context)
{
    uint32_t index = (uint32_t)((Word)context - 1);
    if (!lock())
        return;
    if (index < table.count && *owner_of(index) == (Word)&shim_thread) {
        *owner_of(index) = 0;
        entry_at(index)->id = 0;
    }
    shim_thread.status = NULL;
    shim_thread.activity = NULL;
    table.locker = 0;
}

static ThreadStatus *take_entry(void)
{
    uint32_t index = 0;
    while (index < table.count && *owner_of(index))
        index++;
    ThreadStatus *entry = index < table.count ? entry_at(index) : make_entry(index);
    if (!entry)
        return &table.unseen;
    memset(entry, 0, offsetof(ThreadStatus, backtrace));
    entry->name = entry->activity.thread = shim_thread.name;
    entry->handle = (uint64_t)pthread_self();
    atomic_signal_fence(memory_order_release);
    entry->id = own_id();
    *pointer_to(index) = (Word)entry;
    *owner_of(index) = (Word)&shim_thread;
    table.count += index == table.count;

    /* A key beyond the first few takes memory, so the main thread, which may be in a signal
     * handler, goes without. Its entry lasts as long as the process. */
    if (shim_thread.name && !table.has_key)
        table.has_key = pthread_key_create(&table.key, give_up) == 0;
    if (shim_thread.name && table.has_key)
        pthread_setspecific(table.key, shim_pointer(index + 1));
    return entry;
}

ThreadStatus *shim_thread_status_take(void)
{
    int saved = errno;
    ThreadStatus *entry = &table.unseen;
    if (shim_thread_is_named() && !table.is_closed && lock()) {
        entry = take_entry();
        shim_thread.status = entry;
        table.locker = 0;
    }
    errno = saved;
    return entry;
}

/* A wait that is under way is left out, for its end may yet go to the old entry. */
static void move_to_file(uint32_t index)
{
    ThreadStatus *moved = make_entry(index);
    ShimThread *owner = shim_pointer(*owner_of(index));
    if (!moved)
        return;
    const ThreadStatus *old = entry_at(index);
    moved->name = moved->activity.thread = old->name;
    moved->handle = old->handle;
    moved->id = old->id;
    *pointer_to(index) = (Word)moved;
    if (owner)
        owner->status = moved;
}

void shim_thread_status_open(char *path, uint32_t *has_file)
{
    lock();
    table.path = path;
    table.has_file = has_file;
    for (uint32_t index = 0; index < table.count; index++)
        move_to_file(index);
    table.locker = 0;
}

void shim_thread_status_close(void)
{
    bool is_locked = lock();
    table.is_closed = true;
    if (table.path && table.count)
        KERNEL(unlinkat, AT_FDCWD, table.path, 0);
    if (is_locked)
        table.locker = 0;
}

/* The child has one thread, and must leave its parent's file alone. */
static void start_afresh(void)
{
    table.locker = 0;
    table.count = 0;
    table.path = NULL;
    shim_thread.status = NULL;
    shim_thread.activity = NULL;
}

static __attribute__((constructor)) void watch_forks(void)
{
    pthread_atfork(NULL, NULL, start_afresh);
}

void shim_thread_status_find_holders_with(HolderFinder finder)
{
    table.find_holder = finder;
}

/* Without threads to tell apart, a call leaves no mark in the entry. */
static void locate_self(const void *signal_frame)
{
    ThreadStatus *own = shim_thread_status();
    Call *call = shim_thread.call;
    if (own == &table.unseen)
        return;
    own->is_located = false;
    shim_thread.call = call ? call : &(Call){0};
    shim_backtrace_take(signal_frame, &own->backtrace);
    uint64_t holder;
    if (own->wait && table.find_holder && table.find_holder(own, &holder))
        shim_wait_name_holder(holder);
    shim_thread.call = call;
    bool makes_calls = !shim.threaded && shim.status->activity.thread == own->name;
    own->located_call = makes_calls ? (uint32_t)shim.status->calls : 0;
    atomic_signal_fence(memory_order_release);
    own->is_located = true;
}

static void on_locate_signal(int number, siginfo_t *info, void *context)
{
    if (info->si_code != SI_QUEUE) {
        table.libc_handler(number, info, context);
        return;
    }
    int saved = errno;
    locate_self(__builtin_return_address(0));
    if (table.is_dying) {
        KERNEL(rt_sigprocmask, SIG_SETMASK, &(uint64_t){UINT64_MAX}, NULL, sizeof(uint64_t));
        table.stopped++;
        for (;;)
            KERNEL(ppoll, NULL, 0, NULL, NULL);
    }
    errno = saved;
}

/* libc has its handler in place once a thread has been started, and the way back from it too. */
static bool install_handler(void)
{
    KernelAction action = {0};
    if (KERNEL(rt_sigaction, LOCATE_SIGNAL, NULL, &action, sizeof(uint64_t)) != 0 ||
        !(action.flags & SA_SIGINFO))
        return false;
    if (action.handler == on_locate_signal)
        return true;
    table.libc_handler = action.handler;
    action.handler = on_locate_signal;
    action.flags |= SA_ONSTACK | SA_RESTART;
    return KERNEL(rt_sigaction, LOCATE_SIGNAL, &action, NULL, sizeof(uint64_t)) == 0;
}

static bool is_waiting(const ThreadStatus *thread)
{
    const Activity *ranks = &shim.status->activity;
    return (thread->wait && !thread->is_timed) || thread->activity.state == ACTIVITY_INSIDE ||
           (ranks->thread == thread->name && ranks->state == ACTIVITY_INSIDE);
}

/* Returns how many were signalled. */
static uint32_t signal_others(bool only_waiting)
{
    uint32_t count = 0;
    long pid = KERNEL(getpid, 0);
    for (uint32_t index = 0; index < table.count; index++) {
        const ThreadStatus *thread = entry_at(index);
        pid_t id = thread->id;
        siginfo_t info = {.si_signo = LOCATE_SIGNAL, .si_code = SI_QUEUE};
        if (id && id != own_id() && (!only_waiting || is_waiting(thread)) && install_handler())
            count += KERNEL(rt_tgsigqueueinfo, pid, id, LOCATE_SIGNAL, &info) == 0;
    }
    return count;
}

void shim_threads_locate_waiting(const void *signal_frame)
{
    int saved = errno;
    if (table.path && !table.is_closed) {
        signal_others(true);
        if (shim_thread.call || (shim_thread.status && is_waiting(shim_thread.status)))
            locate_self(signal_frame);
    }
    errno = saved;
}

/* With one thread, the ending's backtrace is all there is to know. */
void shim_threads_locate_and_stop(const void *signal_frame)
{
    if (!table.path || table.is_closed || table.count == 0)
        return;
    locate_self(signal_frame);
    table.is_dying = true;
    uint32_t signalled = signal_others(false);
    uint64_t end = base_now(CLOCK_MONOTONIC) + PATIENCE;
    while (table.stopped < signalled && base_now(CLOCK_MONOTONIC) < end)
        KERNEL(nanosleep, &(struct timespec){.tv_nsec = (long)NAP}, NULL);
}
