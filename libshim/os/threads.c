/* Gives each new thread its name (core/thread.h) before the program's code runs on it. */
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <threads.h>

#include "libbase/table.h"
#include "libformat/event.h"
#include "libshim/core/dispatch.h"
#include "libshim/core/modules.h"
#include "libshim/core/serial.h"
#include "libshim/os/answer.h"
#include "libshim/core/thread_status.h"
#include "libshim/os/hooks.h"
#include "libshim/os/signals.h"
#include "libshim/os/sync.h"

typedef struct {
    Word (*routine)(Word);
    Word argument;
    uint64_t name;
    const void *starter;
    bool is_mpis, takes_steps, takes_baton;
} ThreadStart;

static uint64_t name_child(void)
{
    bool is_first = !atomic_exchange(&shim.has_threads, true);
    shim_thread_status();
    if (is_first && shim_dispatch_is_enabled())
        shim_dispatch_enable(true);
    if (is_first && !shim_thread.sync && shim_thread_is_named())
        shim_sync_thread_begin();
    uint64_t ordinal = ++shim_thread.children;
    if (shim_thread.name >> (64 - THREAD_NAME_BITS) || ordinal >> THREAD_NAME_BITS)
        return base_key(shim_thread.name, &ordinal, sizeof ordinal) >> 1 | UINT64_C(1) << 63;
    return (shim_thread.name << THREAD_NAME_BITS) + ordinal;
}

/* A word carries the result of either kind of thread. */
static Word run_thread(ThreadStart *context)
{
    ThreadStart start = *context;
    shim_thread_begin(start.name, start.is_mpis);
    shim_thread.starter = start.starter;
    shim_thread_status();
    free(context);
    if (!start.is_mpis)
        shim_signals_watch_thread();
    if (start.takes_steps)
        shim_sync_thread_begin();
    if (!start.is_mpis)
        shim_serial_begin_thread(start.takes_baton);
    return start.routine(start.argument);
}

/* `routine` is the call's argument that has the function, and the next has that one's argument.
 * Both kinds of call return 0 for success. */
static Word create(Hook *hook, Word *routine, int no_memory)
{
    ThreadStart *start = malloc(sizeof *start);
    if (!start)
        return (Word)no_memory;
    ModuleKind kind = shim_module_kind(hook->caller);
    bool is_mpis =
        shim_thread.is_mpis || shim_thread.call || kind == MODULE_MPI || kind == MODULE_ALLOCATOR;
    *start = (ThreadStart){(Word(*)(Word))shim_pointer(routine[0]), routine[1],
                           is_mpis ? 0 : name_child(), hook->caller, .is_mpis = is_mpis};
    start->takes_steps = !is_mpis && shim_thread.sync;
    bool takes_baton = start->takes_baton = !is_mpis && shim_serial_expect_thread(hook->caller);
    if (!is_mpis && shim_answer_is_wanted() &&
        (kind == MODULE_MPIRR || shim_module_locks(hook->caller) != LOCKS_OF_RUNTIME))
        shim_answer_note(ANSWER_STARTED_THREADS);
    routine[0] = (Word)run_thread;
    routine[1] = (Word)start;
    int error = (int)shim_hook_forward(hook);
    if (error && takes_baton)
        shim_serial_forget_thread();
    if (error)
        free(start);
    return (Word)error; /* NOLINT(clang-analyzer-unix.Malloc): the thread frees it */
}

Word shim_on_pthread_create(Hook *hook)
{
    return create(hook, &hook->args[2], EAGAIN);
}

Word shim_on_thrd_create(Hook *hook)
{
    return create(hook, &hook->args[1], thrd_nomem);
}
