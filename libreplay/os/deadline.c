#include "libreplay/os/deadline.h"

#include <mqueue.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/param.h>
#include <sys/timerfd.h>
#include <threads.h>

#include "libshim/os/clock.h"
#include "libshim/os/interpose.h"

enum { BILLION = 1000000000 };

/* Clocks that tell the same time share a timeline, which has the number of one of them. */
enum { TIMELINE_NONE = -1, TIMELINE_WTIME = CLOCK_TAI + 1, TIMELINES };

/* For a wait whose clock is a hidden attribute of what it waits on. */
enum { CLOCK_UNSTATED = INT32_MAX };

/* In seconds. No machine has been up since 2001, and a later deadline than 2106 means never. */
static const time_t LONGEST_UPTIME = BILLION, NEVER = UINT32_MAX;

/* In nanoseconds; 0 until the timeline is read. */
static _Thread_local int64_t own_leads[TIMELINES];
static _Atomic int64_t latest_leads[TIMELINES];
static _Thread_local bool has_own_lead[TIMELINES];

static int timeline_of_clock(clockid_t clock)
{
    switch (clock) {
    case CLOCK_REALTIME_COARSE:
    case CLOCK_REALTIME_ALARM:
        return CLOCK_REALTIME;
    case CLOCK_MONOTONIC_COARSE:
        return CLOCK_MONOTONIC;
    case CLOCK_BOOTTIME_ALARM:
        return CLOCK_BOOTTIME;
    case CLOCK_THREAD_CPUTIME_ID:
        return TIMELINE_NONE;
    default:
        return clock >= 0 && clock <= CLOCK_TAI ? clock : TIMELINE_NONE;
    }
}

static int timeline_of(const Series *series)
{
    switch (series->source) {
    case SOURCE_WTIME:
        return TIMELINE_WTIME;
    case SOURCE_TIME:
    case SOURCE_GETTIMEOFDAY:
        return CLOCK_REALTIME;
    case SOURCE_CLOCK_GETTIME:
        return timeline_of_clock(series->clock);
    default:
        return TIMELINE_NONE;
    }
}

static int64_t lead_of(int timeline)
{
    if (timeline == TIMELINE_NONE)
        return 0;
    return has_own_lead[timeline] ? own_leads[timeline] : latest_leads[timeline];
}

void replay_deadline_note_lead(const Series *series, int64_t lead)
{
    int timeline = timeline_of(series);
    if (timeline == TIMELINE_NONE)
        return;
    own_leads[timeline] = (int64_t)((uint64_t)lead * (uint64_t)format_sources[series->source].unit);
    has_own_lead[timeline] = true;
    atomic_store_explicit(&latest_leads[timeline], own_leads[timeline], memory_order_relaxed);
}

int64_t replay_deadline_lead(const Series *series)
{
    return lead_of(timeline_of(series)) / format_sources[series->source].unit;
}

static clockid_t guess_clock(const struct timespec *deadline)
{
    if (deadline->tv_sec > LONGEST_UPTIME)
        return CLOCK_REALTIME;
    return lead_of(CLOCK_MONOTONIC) ? CLOCK_MONOTONIC : CLOCK_BOOTTIME;
}

/* A deadline that is invalid stays so. One of 0 disarms a timer, so none becomes 0 or stops being.
 */
const struct timespec *shim_side_deadline(clockid_t clock, const struct timespec *deadline,
                                          struct timespec *room, const void *caller)
{
    if (!deadline || !shim_clock_is_programs(caller) || deadline->tv_sec < 0 ||
        deadline->tv_sec > NEVER || deadline->tv_nsec < 0 || deadline->tv_nsec >= BILLION)
        return deadline;
    int64_t wanted = deadline->tv_sec * BILLION + deadline->tv_nsec;
    int64_t lead =
        lead_of(timeline_of_clock(clock == CLOCK_UNSTATED ? guess_clock(deadline) : clock));
    int64_t real;
    if (wanted == 0 || __builtin_sub_overflow(wanted, lead, &real))
        return deadline;
    real = MAX(real, 1);
    *room = (struct timespec){real / BILLION, real % BILLION};
    return room;
}

typedef const struct timespec *Deadline;

#define MOVED(clock, deadline) shim_side_deadline(clock, deadline, &(struct timespec){0}, CALLER)

/* The two forms of a wait on one object: until a time of day, and until a time on a given clock. */
#define TIMED_WAIT(name, Object)                                                                   \
    INTERPOSE(int, name, __typeof__(Object) *object, Deadline deadline)                            \
    {                                                                                              \
        return NEXT(name)(object, MOVED(CLOCK_REALTIME, deadline));                                \
    }
#define CLOCK_WAIT(name, Object)                                                                   \
    INTERPOSE(int, name, __typeof__(Object) *object, clockid_t clock, Deadline deadline)           \
    {                                                                                              \
        return NEXT(name)(object, clock, MOVED(clock, deadline));                                  \
    }

TIMED_WAIT(sem_timedwait, sem_t)
TIMED_WAIT(mtx_timedlock, mtx_t)
TIMED_WAIT(pthread_mutex_timedlock, pthread_mutex_t)
TIMED_WAIT(pthread_rwlock_timedrdlock, pthread_rwlock_t)
TIMED_WAIT(pthread_rwlock_timedwrlock, pthread_rwlock_t)

#if __GLIBC_PREREQ(2, 31)
CLOCK_WAIT(sem_clockwait, sem_t)
CLOCK_WAIT(pthread_mutex_clocklock, pthread_mutex_t)
CLOCK_WAIT(pthread_rwlock_clockrdlock, pthread_rwlock_t)
CLOCK_WAIT(pthread_rwlock_clockwrlock, pthread_rwlock_t)

INTERPOSE(int, pthread_cond_clockwait, pthread_cond_t *condition, pthread_mutex_t *mutex,
          clockid_t clock, Deadline deadline)
{
    return NEXT(pthread_cond_clockwait)(condition, mutex, clock, MOVED(clock, deadline));
}

INTERPOSE(int, pthread_clockjoin_np, pthread_t thread, void **result, clockid_t clock,
          Deadline deadline)
{
    return NEXT(pthread_clockjoin_np)(thread, result, clock, MOVED(clock, deadline));
}
#endif

INTERPOSE_VERSION("GLIBC_2.3.2", int, pthread_cond_timedwait, pthread_cond_t *condition,
                  pthread_mutex_t *mutex, Deadline deadline)
{
    return NEXT(pthread_cond_timedwait)(condition, mutex, MOVED(CLOCK_UNSTATED, deadline));
}

INTERPOSE(int, cnd_timedwait, cnd_t *condition, mtx_t *mutex, Deadline deadline)
{
    return NEXT(cnd_timedwait)(condition, mutex, MOVED(CLOCK_REALTIME, deadline));
}

INTERPOSE(int, pthread_timedjoin_np, pthread_t thread, void **result, Deadline deadline)
{
    return NEXT(pthread_timedjoin_np)(thread, result, MOVED(CLOCK_REALTIME, deadline));
}

INTERPOSE(int, clock_nanosleep, clockid_t clock, int flags, Deadline time, struct timespec *left)
{
    return NEXT(clock_nanosleep)(clock, flags, flags & TIMER_ABSTIME ? MOVED(clock, time) : time,
                                 left);
}

INTERPOSE(int, mq_timedsend, mqd_t queue, const char *text, size_t size, unsigned priority,
          Deadline deadline)
{
    return NEXT(mq_timedsend)(queue, text, size, priority, MOVED(CLOCK_REALTIME, deadline));
}

INTERPOSE(ssize_t, mq_timedreceive, mqd_t queue, char *text, size_t size, unsigned *priority,
          Deadline deadline)
{
    return NEXT(mq_timedreceive)(queue, text, size, priority, MOVED(CLOCK_REALTIME, deadline));
}

static const struct itimerspec *move_timer(bool is_absolute, const struct itimerspec *setting,
                                           struct itimerspec *room, const void *caller)
{
    if (!is_absolute || !setting)
        return setting;
    *room = *setting;
    shim_side_deadline(CLOCK_UNSTATED, &setting->it_value, &room->it_value, caller);
    return room;
}

INTERPOSE(int, timerfd_settime, int fd, int flags, const struct itimerspec *setting,
          struct itimerspec *old)
{
    struct itimerspec room;
    return NEXT(timerfd_settime)(
        fd, flags, move_timer(flags & TFD_TIMER_ABSTIME, setting, &room, CALLER), old);
}

INTERPOSE_VERSION("GLIBC_2.3.3", int, timer_settime, timer_t timer, int flags,
                  const struct itimerspec *setting, struct itimerspec *old)
{
    struct itimerspec room;
    return NEXT(timer_settime)(timer, flags,
                               move_timer(flags & TIMER_ABSTIME, setting, &room, CALLER), old);
}
