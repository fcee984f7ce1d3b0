/* The entry points of every row of hooks.def. Their C names are not libc's, whose declarations may
 * promise the compiler more than callers keep to. */
#include "libshim/os/locks.h"

#define GROUP(title, note)
#define HOOK(name, handler, roles, version)                                                        \
    EXPORTED Word hook_##name(Word a, Word b, Word c, Word d, Word e, Word f,                      \
                              Word g) __asm__(#name);                                              \
    Word hook_##name(Word a, Word b, Word c, Word d, Word e, Word f, Word g)                       \
    {                                                                                              \
        Word (*real)(Word, Word, Word, Word) =                                                     \
            *(roles) == 'l' ? shim_hooks_real[HOOK_##name] : NULL;                                 \
        if (real && shim_locks_are_bypassed(HOOK_##name, a))                                       \
            return real(a, b, c, d);                                                               \
        if (HOOK_##name == HOOK_pthread_mutex_lock &&                                              \
            shim_locks_may_hurry(__builtin_return_address(0)))                                     \
            return shim_locks_take_quickly(shim_pointer(a), __builtin_return_address(0));          \
        Hook hook = {HOOK_##name, __builtin_return_address(0), {a, b, c, d, e, f, g}};             \
        if (UNLIKELY(shim_thread.has_baton))                                                       \
            return shim_serial_run_hook(&hook, shim_on_##handler);                                 \
        return shim_on_##handler(&hook);                                                           \
    }
#include "libshim/os/hooks.def"
