#include "libshim/os/interpose.h"

#include <dlfcn.h>
#include <errno.h>

/* Before glibc 2.36, dlsym with RTLD_NEXT gives a function's oldest version. An architecture that
 * is younger than `version` has only one. */
void *shim_interpose_find(const char *name, const char *version)
{
    int saved = errno;
    void *function = version ? dlvsym(RTLD_NEXT, name, version) : NULL;
    if (!function)
        function = dlsym(RTLD_NEXT, name);
    if (!function)
        base_fatal("this system's libc lacks %s; build mpirr on the system that runs it", name);
    errno = saved;
    return function;
}
