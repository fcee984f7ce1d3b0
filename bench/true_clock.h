/* Compiled into the loads. A replay would give them the recorded times; libc itself does not. */
#include <dlfcn.h>
#include <time.h>

#define clock_gettime                                                                              \
    ((int (*)(clockid_t, struct timespec *))dlsym(dlopen("libc.so.6", RTLD_LAZY), "clock_gettime"))
