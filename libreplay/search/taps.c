#include "libreplay/search/taps.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/personality.h>

#include "libbase/kernel.h"

Taps mpirr_taps;

/* The command has turned address randomisation off for its own children. A process that a daemon
 * has started, as under srun or ssh, starts over without it. This runs before libreplay.so does. */
static __attribute__((constructor)) void keep_addresses(int count, char **words, char **variables)
{
    (void)count;
    char program[PATH_MAX] = {0};
    long persona = KERNEL(personality, UINT32_MAX);
    if (persona >= 0 && !(persona & ADDR_NO_RANDOMIZE) &&
        KERNEL(readlinkat, AT_FDCWD, "/proc/self/exe", program, sizeof program - 1) > 0 &&
        KERNEL(personality, persona | ADDR_NO_RANDOMIZE) >= 0)
        KERNEL(execve, program, words, variables);
}

/* A program may have loaded MPI where only libreplay.so knows to look. */
static void *find(const char *name)
{
    void *function = dlsym(RTLD_NEXT, name);
    return function || !mpirr_taps.find_in_mpi ? function : mpirr_taps.find_in_mpi(name);
}

/* Arguments travel as words, so each function has another name in C than for the linker. */
#define TAP(name, body)                                                                            \
    EXPORTED Word tap_##name(Word a, Word b, Word c, Word d, Word e) __asm__(#name);               \
    Word tap_##name(Word a, Word b, Word c, Word d, Word e)                                        \
    {                                                                                              \
        static void *real;                                                                         \
        if (UNLIKELY(!real))                                                                       \
            real = find(#name);                                                                    \
        const Tap tap = {#name, __builtin_return_address(0), real, .args = {a, b, c, d, e}};       \
        return body;                                                                               \
    }

/* The same, but with no trace in a backtrace unless `hook` is set. */
#define PASSING_TAP(name, hook, ...)                                                               \
    EXPORTED Word tap_##name(Word a, Word b, Word c, Word d, Word e) __asm__(#name);               \
    static Word (*real_##name)(Word, Word, Word, Word, Word);                                      \
    static __attribute__((noinline))                                                               \
    Word slow_##name(Word a, Word b, Word c, Word d, Word e, const void *caller)                   \
    {                                                                                              \
        if (!real_##name)                                                                          \
            real_##name = find(#name);                                                             \
        const Tap tap = {#name, caller, real_##name, .args = {a, b, c, d, e}};                     \
        return mpirr_taps.hook ? mpirr_taps.hook(__VA_ARGS__) : search_tap_forward(&tap);          \
    }                                                                                              \
    Word tap_##name(Word a, Word b, Word c, Word d, Word e)                                        \
    {                                                                                              \
        if (LIKELY(real_##name && !mpirr_taps.hook))                                               \
            return real_##name(a, b, c, d, e);                                                     \
        return slow_##name(a, b, c, d, e, __builtin_return_address(0));                            \
    }

#define PACKING_TAP(name, unpacks)                                                                 \
    EXPORTED Word tap_##name(Word a, Word b, Word c, Word d, Word e, Word f,                       \
                             Word g) __asm__(#name);                                               \
    Word tap_##name(Word a, Word b, Word c, Word d, Word e, Word f, Word g)                        \
    {                                                                                              \
        static void *real;                                                                         \
        if (UNLIKELY(!real))                                                                       \
            real = find(#name);                                                                    \
        const Tap tap = {#name, __builtin_return_address(0), real, .args = {a, b, c, d, e, f, g}}; \
        return mpirr_taps.pack ? mpirr_taps.pack(&tap, unpacks) : search_tap_forward(&tap);        \
    }

static Word allocate(const Tap *tap, size_t size, Word old)
{
    return mpirr_taps.allocate ? mpirr_taps.allocate(tap, size, old, search_tap_forward)
                               : search_tap_forward(tap);
}

static Word make_aligned(const Tap *tap)
{
    *tap->error = (int)search_tap_forward(tap);
    return *tap->error ? 0 : *(Word *)shim_pointer(tap->args[0]);
}

static Word allocate_aligned(Tap tap)
{
    int error;
    tap.error = &error;
    if (mpirr_taps.allocate)
        mpirr_taps.allocate(&tap, tap.args[2], 0, make_aligned);
    else
        make_aligned(&tap);
    return (Word)error;
}

TAP(malloc, allocate(&tap, a, 0))
TAP(realloc, allocate(&tap, b, a))
TAP(memalign, allocate(&tap, b, 0))
TAP(aligned_alloc, allocate(&tap, b, 0))
TAP(posix_memalign, allocate_aligned(tap))

/* Before glibc 2.34, dlsym calls calloc, and copes with a failure. */
EXPORTED Word tap_calloc(Word count, Word size) __asm__("calloc");
Word tap_calloc(Word count, Word size)
{
    static void *real;
    static _Thread_local volatile bool is_finding;
    if (UNLIKELY(!real)) {
        if (is_finding)
            return 0;
        is_finding = true;
        real = find("calloc");
        is_finding = false;
    }
    return allocate(&(Tap){"calloc", __builtin_return_address(0), real, .args = {count, size}},
                    count * size, 0);
}

PASSING_TAP(memcpy, copy, &tap)
PASSING_TAP(memmove, copy, &tap)
PASSING_TAP(__memcpy_chk, copy, &tap)
PASSING_TAP(__memmove_chk, copy, &tap)
PASSING_TAP(read, read, &tap, b, 1)
PASSING_TAP(pread, read, &tap, b, 1)
PASSING_TAP(pread64, read, &tap, b, 1)
PASSING_TAP(fread, read, &tap, a, b)

PACKING_TAP(MPI_Pack, false)
PACKING_TAP(PMPI_Pack, false)
PACKING_TAP(MPI_Unpack, true)
PACKING_TAP(PMPI_Unpack, true)
