/* Interposes the sources of entropy, and `syscall`, through which runtimes reach them too. */
#include <dlfcn.h>
#include <linux/futex.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "libshim/os/clock.h"
#include "libshim/os/interpose.h"

void shim_clock_submit_entropy(Source source, void *data, size_t size, const void *caller)
{
    if (!shim_clock_is_programs(caller))
        return;
    for (size_t done = 0; done < size; done += MODEL_MAX_BLOB) {
        Reading piece = {.entropy = (uint8_t *)data + done,
                         .size = MIN(size - done, MODEL_MAX_BLOB)};
        shim_clock_submit(source, 0, &piece, caller);
    }
}

INTERPOSE(ssize_t, getrandom, void *data, size_t size, unsigned flags)
{
    ssize_t got = NEXT(getrandom)(data, size, flags);
    if (got > 0)
        shim_clock_submit_entropy(SOURCE_GETRANDOM, data, (size_t)got, CALLER);
    return got;
}

INTERPOSE(int, getentropy, void *data, size_t size)
{
    int result = NEXT(getentropy)(data, size);
    if (result == 0)
        shim_clock_submit_entropy(SOURCE_GETENTROPY, data, size, CALLER);
    return result;
}

#if __GLIBC_PREREQ(2, 36)
INTERPOSE(void, arc4random_buf, void *data, size_t size)
{
    NEXT(arc4random_buf)(data, size);
    shim_clock_submit_entropy(SOURCE_ARC4RANDOM, data, size, CALLER);
}

INTERPOSE(uint32_t, arc4random, void)
{
    uint32_t number = NEXT(arc4random)();
    shim_clock_submit_entropy(SOURCE_ARC4RANDOM, &number, sizeof number, CALLER);
    return number;
}

/* A program that has changed may be given a number that was drawn under another bound. */
INTERPOSE(uint32_t, arc4random_uniform, uint32_t bound)
{
    uint32_t number = NEXT(arc4random_uniform)(bound);
    shim_clock_submit_entropy(SOURCE_ARC4RANDOM, &number, sizeof number, CALLER);
    return bound ? number % bound : 0;
}
#endif

/* std::random_device::_M_getval, which asks the processor and not the kernel. */
#define RANDOM_DEVICE_GET "_ZNSt13random_device9_M_getvalEv"

/* RTLD_NEXT misses a libstdc++ that came with a plug-in. The handle that finds it is kept, so that
 * it stays loaded. */
static void *find_random_device(const void *caller)
{
    void *function = dlsym(RTLD_NEXT, RANDOM_DEVICE_GET);
    Dl_info module = {0};
    dladdr(caller, &module);
    const char *const places[] = {"libstdc++.so.6", module.dli_fname};
    for (size_t i = 0; i < COUNT_OF(places) && !function; i++) {
        void *handle = places[i] ? dlopen(places[i], RTLD_LAZY | RTLD_NOLOAD) : NULL;
        function = handle ? dlsym(handle, RANDOM_DEVICE_GET) : NULL;
    }
    if (!function)
        base_fatal("the program uses std::random_device, but has loaded no libstdc++");
    return function;
}

EXPORTED unsigned shim_random_device_get(void *device) __asm__(RANDOM_DEVICE_GET);
unsigned shim_random_device_get(void *device)
{
    static unsigned (*_Atomic next)(void *);
    if (!next)
        next = (unsigned (*)(void *))find_random_device(CALLER);
    unsigned number = next(device);
    shim_clock_submit_entropy(SOURCE_RANDOM_DEVICE, &number, sizeof number, CALLER);
    return number;
}

/* Python gets its entropy this way if it was built for an old libc, and libstdc++ waits for a
 * future this way. Like libc's own, this passes on six words whatever it was given. */
INTERPOSE(long, syscall, long number, Word a, Word b, Word c, Word d, Word e, Word f)
{
    struct timespec room;
    if (number == SYS_futex && ((int)b & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET) {
        clockid_t clock = b & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
        d = (Word)shim_side_deadline(clock, shim_pointer(d), &room, CALLER);
    }
    long result = NEXT(syscall)(number, a, b, c, d, e, f);
    if (number == SYS_getrandom && result > 0)
        shim_clock_submit_entropy(SOURCE_GETRANDOM, shim_pointer(a), (size_t)result, CALLER);
    if (number == SYS_clock_gettime && result == 0 && shim_clock_is_programs(CALLER))
        shim_clock_submit_timespec((clockid_t)a, shim_pointer(b), CALLER);
    return result;
}
