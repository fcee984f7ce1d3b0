/* Compiled into the loads. A replay would give them the recorded times; libc itself does not. */
#include <dlfcn.h>
#include <time.h>

#define LIBC(name) ((__typeof__(&name))dlsym(dlopen("libc.so.6", RTLD_LAZY), #name))
#define clock_gettime LIBC(clock_gettime)
