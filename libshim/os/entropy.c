/* The functions that give entropy. */
#include <dlfcn.h>
#include <sys/param.h>

#include "libshim/os/clock.h"
#include "libshim/os/hooks.h"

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

Word shim_on_getrandom(Hook *hook)
{
    Word got = shim_hook_forward(hook);
    if ((ssize_t)got > 0)
        shim_clock_submit_entropy(SOURCE_GETRANDOM, shim_pointer(hook->args[0]), got, hook->caller);
    return got;
}

Word shim_on_getentropy(Hook *hook)
{
    Word result = shim_hook_forward(hook);
    if ((int)result == 0)
        shim_clock_submit_entropy(SOURCE_GETENTROPY, shim_pointer(hook->args[0]), hook->args[1],
                                  hook->caller);
    return result;
}

static uint32_t draw_number(const Hook *hook, Source source)
{
    uint32_t number = (uint32_t)shim_hook_forward(hook);
    shim_clock_submit_entropy(source, &number, sizeof number, hook->caller);
    return number;
}

#if __GLIBC_PREREQ(2, 36)
Word shim_on_arc4random_buf(Hook *hook)
{
    shim_hook_forward(hook);
    shim_clock_submit_entropy(SOURCE_ARC4RANDOM, shim_pointer(hook->args[0]), hook->args[1],
                              hook->caller);
    return 0;
}

Word shim_on_arc4random(Hook *hook)
{
    return draw_number(hook, SOURCE_ARC4RANDOM);
}

/* A program that has changed may be given a number that was drawn under another bound. */
Word shim_on_arc4random_uniform(Hook *hook)
{
    uint32_t number = draw_number(hook, SOURCE_ARC4RANDOM);
    uint32_t bound = (uint32_t)hook->args[0];
    return bound ? number % bound : 0;
}
#endif

/* RTLD_NEXT misses a libstdc++ that came with a plug-in. The handle that finds it is kept, so that
 * it stays loaded. */
static void *find_random_device(const char *name, const void *caller)
{
    void *function = dlsym(RTLD_NEXT, name);
    Dl_info module = {0};
    dladdr(caller, &module);
    const char *const places[] = {"libstdc++.so.6", module.dli_fname};
    for (size_t i = 0; i < COUNT_OF(places) && !function; i++) {
        void *handle = places[i] ? dlopen(places[i], RTLD_LAZY | RTLD_NOLOAD) : NULL;
        function = handle ? dlsym(handle, name) : NULL;
    }
    if (!function)
        base_fatal("the program uses std::random_device, but has loaded no libstdc++");
    return function;
}

/* std::random_device::_M_getval, which asks the processor and not the kernel. */
Word shim_on_random_device(Hook *hook)
{
    if (!shim_hooks_real[hook->id])
        shim_hooks_real[hook->id] = find_random_device(shim_hook_name(hook->id), hook->caller);
    return draw_number(hook, SOURCE_RANDOM_DEVICE);
}
