#include "libshim/os/hooks.h"

#include <dlfcn.h>
#include <errno.h>

#define HOOK_OWN_LOOKUP ""

static const struct {
    const char *name, *roles, *version;
} rows[HOOK_COUNT] = {
#define GROUP(title, note)
#define HOOK(name, handler, roles, version) {#name, roles, version},
#include "libshim/os/hooks.def"
};

void *_Atomic shim_hooks_real[HOOK_COUNT];

/* Before glibc 2.34, dlsym allocates, and an allocator may lock. There is only one thread then. */
static int succeed(void)
{
    return 0;
}

/* Before glibc 2.36, dlsym with RTLD_NEXT gives a function's oldest version. An architecture that
 * is younger than the row's version has only one. */
void *shim_hook_find(HookId id)
{
    static _Thread_local bool is_looking;
    if (is_looking && (*rows[id].roles == 'l' || id == HOOK_pthread_mutex_init))
        return (void *)succeed;
    int saved = errno;
    is_looking = true;
    const char *name = rows[id].name;
    void *function = rows[id].version ? dlvsym(RTLD_NEXT, name, rows[id].version) : NULL;
    if (!function)
        function = dlsym(RTLD_NEXT, name);
    if (!function)
        base_fatal("this system's libc lacks %s; build mpirr on the system that runs it", name);
    is_looking = false;
    errno = saved;
    shim_hooks_real[id] = function;
    return function;
}

static __attribute__((constructor(101))) void find_all(void)
{
    for (HookId id = 0; id < HOOK_COUNT; id++)
        if (!rows[id].version || *rows[id].version)
            shim_hook_real(id);
}

Word *shim_hook_arg(Hook *hook, char role)
{
    const char *roles = rows[hook->id].roles;
    for (int i = 0; roles[i]; i++)
        if (roles[i] == role)
            return &hook->args[i];
    return NULL;
}

const char *shim_hook_name(HookId id)
{
    return rows[id].name;
}
