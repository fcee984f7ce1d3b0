/* How a program's calls to the system get to mpirr.
 *
 * Messages are not all that a rank depends on: it also reads clocks, starts threads and catches
 * signals. So the preloads define those functions of libc too. hooks.def has a row for each, and a
 * call goes this way:
 *
 *     time(&now)       entry.c    packs the arguments into a Hook
 *     shim_on_time     clock.c    makes the real call, by shim_hook_forward
 *     shim_side_read   a side     logs the reading, or replaces it
 *
 * As with MPI, arguments and results travel as machine words, and only the low bits of a word that
 * holds an int mean anything. A handler may run in any process of the job, before MPI_Init, and in
 * a signal handler. Each module of the os/ folders keeps its mutable state in one struct, named
 * after it, and none of that is shared with another process.
 */
#ifndef LIBSHIM_OS_HOOKS_H
#define LIBSHIM_OS_HOOKS_H

#include <features.h>

#include "libshim/core/call.h"

typedef enum {
#define GROUP(title, note)
#define HOOK(name, handler, roles, version) HOOK_##name,
#include "libshim/os/hooks.def"
#undef HOOK
    HOOK_COUNT
} HookId;

typedef struct {
    HookId id;
    const void *caller;
    Word args[7]; /* `syscall` has the most */
} Hook;

typedef Word HookHandler(Hook *hook);

/* libshim/serial defines this, for a thread with the baton. It runs the handler. */
Word shim_serial_run_hook(Hook *hook, HookHandler *handler);

#define HOOK(name, handler, roles, version) Word shim_on_##handler(Hook *hook);
#include "libshim/os/hooks.def" /* NOLINT(readability-duplicate-include) */
#undef HOOK
#undef GROUP

/* The definitions that the preload hides. They are looked up at the start, since that is not safe
 * in a signal handler, or sooner if another library's constructor needs one. */
SHARED void *_Atomic shim_hooks_real[HOOK_COUNT];

/* Ends the process if there is none. */
void *shim_hook_find(HookId id);

static inline void *shim_hook_real(HookId id)
{
    void *function = shim_hooks_real[id];
    return LIKELY(function) ? function : shim_hook_find(id);
}

/* libc's own function, for mpirr to call: HOOK_REAL(sigaction)(SIGINT, NULL, &old). */
#define HOOK_REAL(name) ((__typeof__(&(name)))shim_hook_real(HOOK_##name))

/* Passes on all the words; a function ignores those past its own parameters. */
static inline Word shim_hook_forward(const Hook *hook)
{
    const Word *a = hook->args;
    return ((Word(*)(Word, Word, Word, Word, Word, Word, Word))shim_hook_real(hook->id))(
        a[0], a[1], a[2], a[3], a[4], a[5], a[6]);
}

/* The argument with this role in hooks.def, or NULL. */
Word *shim_hook_arg(Hook *hook, char role);

const char *shim_hook_name(HookId id);

#endif
