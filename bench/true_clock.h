/* Compiled into the loads. A replay would give them the recorded times; the kernel does not. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define clock_gettime(clock, time) syscall(SYS_clock_gettime, clock, time)
