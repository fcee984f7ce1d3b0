/* The time, for mpirr's own use. */
#ifndef LIBBASE_NOW_H
#define LIBBASE_NOW_H

#include <stdint.h>
#include <time.h>

#include "libbase/support.h"

static inline int64_t base_nanoseconds(struct timespec time)
{
    return time.tv_sec * BILLION + time.tv_nsec;
}

static inline struct timespec base_timespec(int64_t nanoseconds)
{
    return (struct timespec){nanoseconds / BILLION, nanoseconds % BILLION};
}

/* In nanoseconds. Records and traces give times by CLOCK_REALTIME. */
static inline uint64_t base_now(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)base_nanoseconds(now);
}

#endif
