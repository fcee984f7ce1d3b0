#include "tools/reverse/tick.h"

#include <signal.h>
#include <stddef.h>
#include <sys/time.h>

enum { TICK_MICROSECONDS = 10000 };

static volatile sig_atomic_t is_due;
static bool (*poll_user)(void);
static uint64_t count;
static bool is_interrupted;

static void on_alarm(int number)
{
    (void)number;
    is_due = true;
}

void reverse_tick_start(bool (*poll)(void))
{
    poll_user = poll;
    is_interrupted = false;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    struct timeval period = {0, TICK_MICROSECONDS};
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
}

void reverse_tick_stop(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    is_due = is_interrupted = false;
}

uint64_t reverse_tick_count(void)
{
    if (is_due) {
        is_due = false;
        count++;
        is_interrupted |= poll_user();
    }
    return count;
}

bool reverse_tick_is_interrupted(void)
{
    reverse_tick_count();
    return is_interrupted;
}
