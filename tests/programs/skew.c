/* A preload that puts the clocks ahead or back for deadlines.cpp, as on another day or host. */
#include <dlfcn.h>
#include <time.h>

/* The program sets this, so that MPI and the launcher keep the real time. */
static _Thread_local long skew_seconds;

void skew_set(long seconds);
void skew_set(long seconds)
{
    skew_seconds = seconds;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = ((__typeof__(&clock_gettime))dlsym(RTLD_NEXT, "clock_gettime"))(clock, time);
    time->tv_sec += skew_seconds;
    return result;
}
