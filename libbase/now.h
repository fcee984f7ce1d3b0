/* The time, for mpirr's own use. */
#ifndef LIBBASE_NOW_H
#define LIBBASE_NOW_H

#include <stdint.h>
#include <time.h>

/* In nanoseconds. Records and traces give times by CLOCK_REALTIME. */
static inline uint64_t base_now(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

#endif
