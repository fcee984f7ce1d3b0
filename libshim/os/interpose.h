/* How a preload stands in for a function of libc. */
#ifndef LIBSHIM_OS_INTERPOSE_H
#define LIBSHIM_OS_INTERPOSE_H

#include "libshim/core/call.h"

/* The definition that the program would have reached. `version` is NULL unless the function has had
 * several. Ends the process if there is none. */
void *shim_interpose_find(const char *name, const char *version);

/* Begins the definition of the symbol `name`; NEXT(name) is the function that it hides.
 *
 * That is looked up at the start, since the lookup is not safe in a signal handler, or sooner if
 * another library's constructor needs it. The C name is not libc's, whose declaration may promise
 * the compiler more than callers keep to. */
#define INTERPOSE_VERSION(version, type, name, ...)                                                \
    EXPORTED type interposed_##name(__VA_ARGS__) __asm__(#name);                                   \
    static __typeof__(&interposed_##name) _Atomic next_##name;                                     \
    static __attribute__((constructor(101))) void find_##name(void)                                \
    {                                                                                              \
        next_##name = (__typeof__(&interposed_##name))shim_interpose_find(#name, version);         \
    }                                                                                              \
    type interposed_##name(__VA_ARGS__)

#define INTERPOSE(...) INTERPOSE_VERSION(NULL, __VA_ARGS__)
#define NEXT(name) ((LIKELY(next_##name) ? (void)0 : find_##name()), next_##name)
#define CALLER __builtin_return_address(0)

#endif
