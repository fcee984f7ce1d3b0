/* A library of the program's that reads the clock. */
#include <time.h>

long stopwatch_read(void);

long stopwatch_read(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_nsec;
}
