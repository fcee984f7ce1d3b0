/* Which thread initialises a function's static variable in C++.
 *
 * The compiler's code calls __cxa_guard_acquire only if the variable does not look ready, so how
 * often is a matter of timing. Only the thread that wins takes a step, which has the guard's place
 * as its value. In a replay, any other waits until the variable is ready.
 *
 * A C++ library that is loaded later may be any of several, each seen only by its own users. In a
 * process that starts without one, guards are therefore served here.
 */
#include <dlfcn.h>
#include <limits.h>
#include <stdatomic.h>

#include "libbase/futex.h"
#include "libbase/kernel.h"
#include "libshim/core/modules.h"
#include "libshim/os/hooks.h"
#include "libshim/os/sync.h"

enum { PLACE_IN_PAGE = 0xfff, FIRST_NAP = 20000, LONGEST_NAP = 10000000, PATIENT_NAPS = 100 };

/* The ABI gives the first byte. Both GCC's and LLVM's libraries use the second while it is begun.
 */
typedef union {
    uint8_t bytes[4];
    uint32_t word;
} Guard;

static const Guard READY = {{1}}, BEGUN = {{0, 1}};

static _Atomic enum { LIBRARY_UNKNOWN, LIBRARY_FOUND, LIBRARY_NONE } library;
static atomic_bool have_moved; /* the guards, as in a program that has been rebuilt */

/* A guard in an allocator that dlsym calls is served here from beginning to end. */
static __attribute__((constructor(101))) void find_library(void)
{
    static _Thread_local bool is_looking;
    if (library != LIBRARY_UNKNOWN || is_looking)
        return;
    is_looking = true;
    static const HookId ids[] = {HOOK___cxa_guard_acquire, HOOK___cxa_guard_release,
                                 HOOK___cxa_guard_abort};
    int saved = errno;
    bool is_found = true;
    for (size_t i = 0; i < COUNT_OF(ids) && is_found; i++) {
        void *real = dlsym(RTLD_NEXT, shim_hook_name(ids[i]));
        shim_hooks_real[ids[i]] = real;
        is_found = real;
    }
    if (!is_found)
        dlerror();
    library = is_found ? LIBRARY_FOUND : LIBRARY_NONE;
    errno = saved;
}

static bool acquire(const Hook *hook)
{
    find_library();
    if (library == LIBRARY_FOUND)
        return (int)shim_hook_forward(hook);
    _Atomic uint32_t *guard = shim_pointer(hook->args[0]);
    for (uint32_t found = 0; !atomic_compare_exchange_strong(guard, &found, BEGUN.word);
         found = 0) {
        if (found & READY.word)
            return false;
        base_futex_wait(guard, found);
    }
    return true;
}

Word shim_on_guard_end(Hook *hook)
{
    find_library();
    if (library == LIBRARY_FOUND)
        return shim_hook_forward(hook);
    _Atomic uint32_t *guard = shim_pointer(hook->args[0]);
    *guard = hook->id == HOOK___cxa_guard_release ? READY.word : 0;
    base_futex_wake_all(guard);
    return 0;
}

/* Returns whether this thread is to win. If its next step is another guard's and nobody comes to
 * this one, they are the same. */
static bool await_winner(const SyncStep *step)
{
    const _Atomic uint32_t *guard = step->object;
    uint64_t recorded = 0;
    shim_sync_peek(SYNC_STATIC, &recorded);
    for (long nap = FIRST_NAP, naps = 0; recorded != step->value; naps++) {
        if (*guard & READY.word || !shim_sync_is_replayed())
            return false;
        if (recorded && !*guard && (have_moved || naps >= PATIENT_NAPS)) {
            have_moved = true;
            return true;
        }
        KERNEL(nanosleep, &(struct timespec){.tv_nsec = nap}, NULL);
        shim_sync_idle(step);
        nap = nap < LONGEST_NAP ? 2 * nap : nap;
    }
    return true;
}

Word shim_on_guard_acquire(Hook *hook)
{
    if (!shim_sync_is_programs(hook->caller) || shim_module_locks(hook->caller) != LOCKS_OF_PROGRAM)
        return acquire(hook);
    SyncStep step = {.kind = SYNC_STATIC,
                     .object = shim_pointer(hook->args[0]),
                     .caller = hook->caller,
                     .value = 1 + (hook->args[0] & PLACE_IN_PAGE),
                     .other = SYNC_NOBODY};
    shim_sync_block(&step);
    bool is_due = await_winner(&step);
    if (is_due) {
        shim_sync_unblock();
        shim_sync_begin(&step);
        shim_sync_block(&step);
    }
    bool has_won = acquire(hook);
    shim_sync_unblock();
    if (has_won && !is_due)
        shim_sync_begin(&step);
    if (has_won || is_due)
        shim_sync_end(&step);
    return has_won;
}
