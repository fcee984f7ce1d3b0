#include "libreplay/os/deadline.h"

#include <stdatomic.h>
#include <sys/param.h>
#include <time.h>

#include "libbase/now.h"
#include "libshim/os/clock.h"

/* Clocks that tell the same time share a timeline, which has the number of one of them. */
enum { TIMELINE_NONE = -1, TIMELINE_WTIME = CLOCK_TAI + 1, TIMELINES };

/* In seconds. No machine has been up since 2001, and a later deadline than 2106 means never. */
static const time_t LONGEST_UPTIME = BILLION, NEVER = UINT32_MAX;

/* Leads are in nanoseconds, and 0 until the timeline is read. */
static struct {
    _Atomic int64_t latest_leads[TIMELINES];
} deadlines;

static _Thread_local struct {
    int64_t leads[TIMELINES];
    bool has_lead[TIMELINES];
} own;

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
    return own.has_lead[timeline] ? own.leads[timeline] : deadlines.latest_leads[timeline];
}

void replay_deadline_note_lead(const Series *series, int64_t lead)
{
    int timeline = timeline_of(series);
    if (timeline == TIMELINE_NONE)
        return;
    own.leads[timeline] = (int64_t)((uint64_t)lead * (uint64_t)format_sources[series->source].unit);
    own.has_lead[timeline] = true;
    atomic_store_explicit(&deadlines.latest_leads[timeline], own.leads[timeline],
                          memory_order_relaxed);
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
    int64_t wanted = base_nanoseconds(*deadline);
    int64_t lead =
        lead_of(timeline_of_clock(clock == CLOCK_UNSTATED ? guess_clock(deadline) : clock));
    int64_t real;
    if (wanted == 0 || __builtin_sub_overflow(wanted, lead, &real))
        return deadline;
    real = MAX(real, 1);
    *room = base_timespec(real);
    return room;
}
