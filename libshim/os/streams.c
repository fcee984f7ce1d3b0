/* The locks that libc takes inside, where no hook sees them: those of stdio and of rand.
 *
 * A call that prints takes its stream's lock beforehand, as a step. The lock is recursive, so libc
 * takes it again at no harm.
 */
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "libshim/os/locks.h"

/* Returns what ftrylockfile would. */
static int lock(FILE *stream, bool may_fail, const void *caller)
{
    SyncStep step = {
        .kind = SYNC_STREAM, .object = stream, .caller = caller, .series = SERIES_OUTPUT};
    bool is_dictated = shim_sync_begin(&step);
    int error = may_fail ? (int)step.value : 0;
    if (!error && (error = HOOK_REAL(ftrylockfile)(stream)) && (is_dictated || !may_fail)) {
        shim_sync_block(&step);
        HOOK_REAL(flockfile)(stream);
        shim_sync_unblock();
        error = 0;
    }
    step.value = (uint64_t)error;
    step.object = error ? NULL : stream;
    shim_sync_end(&step);
    return error;
}

static void unlock(void *stream)
{
    HOOK_REAL(funlockfile)(stream);
}

Word shim_on_flockfile(Hook *hook)
{
    bool may_fail = hook->id == HOOK_ftrylockfile;
    Word result = shim_sync_is_programs(hook->caller)
                      ? (Word)lock(shim_pointer(hook->args[0]), may_fail, hook->caller)
                      : shim_hook_forward(hook);
    /* Under --serial another thread's printf would wait for the lock, and keep the baton. */
    shim_thread.locked_streams += shim_thread.has_baton && (!may_fail || (int)result == 0);
    return result;
}

Word shim_on_funlockfile(Hook *hook)
{
    shim_thread.locked_streams -= shim_thread.locked_streams > 0;
    return shim_hook_forward(hook);
}

/* Evaluates `call`, which prints to `stream`, into `result`. */
#define PRINT_IN_TURN(result, call, stream, caller)                                                \
    do {                                                                                           \
        lock(stream, false, caller);                                                               \
        pthread_cleanup_push(unlock, stream);                                                      \
        (result) = (call);                                                                         \
        pthread_cleanup_pop(true);                                                                 \
    } while (false)

static Word print(const Hook *hook, FILE *stream)
{
    if (!shim_sync_is_programs(hook->caller))
        return shim_hook_forward(hook);
    Word result;
    PRINT_IN_TURN(result, shim_hook_forward(hook), stream, hook->caller);
    return result;
}

Word shim_on_print(Hook *hook)
{
    const Word *stream = shim_hook_arg(hook, 's');
    return print(hook, stream ? shim_pointer(*stream) : stdout);
}

Word shim_on_print_to_first(Hook *hook)
{
    return print(hook, shim_pointer(hook->args[0]));
}

static void unlock_descriptor(void *mutex)
{
    HOOK_REAL(pthread_mutex_unlock)(mutex);
}

/* Unbuffered output, as of `python -u`, has no lock of its own. Fortran's runtime has. */
Word shim_on_write(Hook *hook)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    if ((int)hook->args[0] != STDOUT_FILENO || !shim_sync_is_programs(hook->caller) ||
        shim_sync_series_of(hook->caller) != SERIES_MAIN)
        return shim_hook_forward(hook);
    SyncStep step = {
        .kind = SYNC_STREAM, .object = &mutex, .caller = hook->caller, .series = SERIES_OUTPUT};
    shim_sync_begin(&step);
    if (HOOK_REAL(pthread_mutex_trylock)(&mutex)) {
        shim_sync_block(&step);
        HOOK_REAL(pthread_mutex_lock)(&mutex);
        shim_sync_unblock();
    }
    shim_sync_end(&step);
    Word result;
    pthread_cleanup_push(unlock_descriptor, &mutex);
    result = shim_hook_forward(hook);
    pthread_cleanup_pop(true);
    return result;
}

/* `checks` is the flag of _FORTIFY_SOURCE, or NULL. */
static int print_really(FILE *stream, const int *checks, const char *format, va_list arguments)
{
    int (*checking)(FILE *, int, const char *, va_list) = shim_hook_real(HOOK___vfprintf_chk);
    return checks ? checking(stream, *checks, format, arguments)
                  : HOOK_REAL(vfprintf)(stream, format, arguments);
}

static __attribute__((noinline)) int print_in_turn(FILE *stream, const int *checks,
                                                   const char *format, va_list arguments,
                                                   const void *caller)
{
    int result;
    PRINT_IN_TURN(result, print_really(stream, checks, format, arguments), stream, caller);
    return result;
}

/* A list of arguments cannot travel as words, so these have no rows in hooks.def. */
#define VARIADIC(name, stream, checks, ...)                                                        \
    EXPORTED int hook_##name(__VA_ARGS__, ...) __asm__(#name);                                     \
    int hook_##name(__VA_ARGS__, ...)                                                              \
    {                                                                                              \
        const void *caller = __builtin_return_address(0);                                          \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        int result = shim_sync_is_programs(caller)                                                 \
                         ? print_in_turn(stream, checks, format, arguments, caller)                \
                         : print_really(stream, checks, format, arguments);                        \
        va_end(arguments);                                                                         \
        return result;                                                                             \
    }

VARIADIC(printf, stdout, NULL, const char *format)
VARIADIC(fprintf, stream, NULL, FILE *stream, const char *format)
VARIADIC(__printf_chk, stdout, &flag, int flag, const char *format)
VARIADIC(__fprintf_chk, stream, &flag, FILE *stream, int flag, const char *format)

/* The two share one generator. */
Word shim_on_draw(Hook *hook)
{
    static const char generator;
    if (!shim_sync_is_programs(hook->caller))
        return shim_hook_forward(hook);
    SyncStep step = {
        .kind = SYNC_RANDOM, .mode = SYNC_ATOMIC, .object = &generator, .caller = hook->caller};
    shim_sync_begin(&step);
    Word number = shim_hook_forward(hook);
    shim_sync_end(&step);
    return number;
}
