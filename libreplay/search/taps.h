/* libtaps.so, a second preload that only `mpirr debug` adds. It shows a search the calls that no
 * other replay should pay for: allocations, copies and reads. Each goes to the function that it
 * would have gone to anyway, so the program keeps its allocator. */
#ifndef LIBREPLAY_SEARCH_TAPS_H
#define LIBREPLAY_SEARCH_TAPS_H

#include "libshim/core/call.h"

typedef struct {
    const char *function;
    const void *caller;
    void *real;
    Word args[7];
    int *error; /* posix_memalign's */
} Tap;

/* libreplay.so fills these in. Any may stay NULL, and all but the first make the real call. */
typedef struct {
    void *(*find_in_mpi)(const char *name);
    /* `old` is realloc's block. `make` makes the call, and returns the new block. */
    Word (*allocate)(const Tap *tap, size_t size, Word old, Word (*make)(const Tap *tap));
    Word (*copy)(const Tap *tap); /* as memcpy */
    Word (*read)(const Tap *tap, Word buffer, size_t unit);
    Word (*pack)(const Tap *tap, bool unpacks);
} Taps;

extern EXPORTED __attribute__((weak)) Taps mpirr_taps;

static inline Word search_tap_forward(const Tap *tap)
{
    const Word *a = tap->args;
    /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): libc has every tapped function */
    return ((Word(*)(Word, Word, Word, Word, Word, Word, Word))tap->real)(a[0], a[1], a[2], a[3],
                                                                          a[4], a[5], a[6]);
}

#endif
