#include "tools/supervise/monitor.h"

#include <stdlib.h>
#include <sys/param.h>

#include "libbase/support.h"

/* How much less a round counts in which some rank was only perhaps waiting. */
static const double MAYBE_FACTOR = 12;

/* Seconds of such rounds after which it is worth finding out which ranks are blocked. */
static const double LOOK_AFTER = 1;

/* Seconds between looks at every rank, while one of them is at work outside MPI. */
static const double LOOK_AROUND = 5;

struct RankPast {
    /* A poll that is under way counts as a call, and not yet as failed: hence the highest value. */
    uint64_t most_progress;
    uint64_t idle_at_round;   /* its `idle` at the start of the round */
    uint32_t digest_at_round; /* and its `blocked_digest` */
    uint64_t vain_polls;
    double poll_time; /* when that was last seen to change */
};

IdleRules tool_monitor_recording_rules(double hang_timeout)
{
    const double round = 0.25;
    return (IdleRules){.is_waiting = tool_waiting_recorded,
                       .shortest_round = round,
                       .longest_round = 1,
                       .poll_gap = hang_timeout > 0 ? MAX(hang_timeout / 2, round) : 1,
                       .work_resets = true};
}

IdleRules tool_monitor_replay_rules(void)
{
    return (IdleRules){
        .is_waiting = tool_waiting_replayed, .shortest_round = 0.1, .longest_round = 0.25};
}

void tool_monitor_init(Monitor *monitor, IdleRules rules, double now)
{
    *monitor = (Monitor){
        .rules = rules, .look_time = now - LOOK_AROUND, .progress_time = now, .round_time = now};
}

void tool_monitor_free(Monitor *monitor)
{
    free(monitor->ranks);
    free(monitor->past);
    free(monitor->blocked);
}

/* False while no rank is known. */
static bool learn_size(Monitor *monitor, RankSource *source)
{
    int size = source->count_ranks(source);
    if (size > monitor->size) {
        size_t capacity = monitor->capacity;
        monitor->ranks =
            base_reserve(monitor->ranks, &capacity, (size_t)size, sizeof(RankSnapshot));
        monitor->past =
            base_reserve(monitor->past, &monitor->capacity, (size_t)size, sizeof(RankPast));
        monitor->size = size;
    }
    return size > 0;
}

/* Takes a snapshot of a rank. True if it has made progress since the last. */
static bool look_at(Monitor *monitor, RankSource *source, int rank, double now)
{
    RankSnapshot latest = source->snapshot(source, rank);
    RankPast *past = &monitor->past[rank];
    bool advanced =
        latest.state != monitor->ranks[rank].state || latest.progress > past->most_progress;
    monitor->ranks[rank] = latest;
    if (latest.vain_polls != past->vain_polls)
        past->poll_time = now;
    past->vain_polls = latest.vain_polls;
    if (advanced) {
        past->most_progress = latest.progress;
        monitor->last_active = rank;
    }
    return advanced;
}

static bool look_at_all(Monitor *monitor, RankSource *source, double now)
{
    bool advanced = false;
    for (int rank = 0; rank < monitor->size; rank++)
        advanced |= look_at(monitor, source, rank, now);
    return advanced;
}

static Waiting judge_rank(Monitor *monitor, RankSource *source, int rank, double now)
{
    RankSnapshot *latest = &monitor->ranks[rank];
    const RankPast *past = &monitor->past[rank];
    source->inspect(source, rank, latest);
    return monitor->rules.is_waiting(
        latest, (RankTrend){.still_polls = now - past->poll_time < monitor->rules.poll_gap,
                            .was_idle = latest->idle != past->idle_at_round,
                            .threads_moved = latest->blocked_digest != past->digest_at_round,
                            .is_blocked = monitor->blocked && monitor->blocked[rank]});
}

/* Stops at the first rank that is at work, since inspecting one is costly. */
static Waiting judge_all(Monitor *monitor, RankSource *source, double now)
{
    Waiting least = WAITING_ENDED;
    for (int i = 0; i < monitor->size; i++) {
        int rank = (monitor->last_active + i) % monitor->size;
        Waiting waiting = judge_rank(monitor, source, rank, now);
        if (waiting == WAITING_NO) {
            monitor->last_active = rank;
            return WAITING_NO;
        }
        least = MIN(least, waiting);
    }
    return least;
}

static void begin_round(Monitor *monitor, double now)
{
    monitor->round_time = now;
    for (int rank = 0; rank < monitor->size; rank++) {
        monitor->past[rank].idle_at_round = monitor->ranks[rank].idle;
        monitor->past[rank].digest_at_round = monitor->ranks[rank].blocked_digest;
    }
}

static void reset_idle(Monitor *monitor, double now)
{
    monitor->idle = 0;
    free(monitor->blocked);
    monitor->blocked = NULL;
    begin_round(monitor, now);
}

static void note_progress(Monitor *monitor, double now)
{
    monitor->progress_time = now;
    reset_idle(monitor, now);
}

/* Threads that work among themselves count no calls. Only a new round can show that they stop. */
static bool threads_get_on(const Monitor *monitor, int rank)
{
    const RankSnapshot *latest = &monitor->ranks[rank];
    return latest->threads_in_mpi == 0 &&
           latest->blocked_digest != monitor->past[rank].digest_at_round;
}

static void end_round(Monitor *monitor, RankSource *source, Waiting job, double now)
{
    if (job == WAITING_NO || job == WAITING_ENDED) {
        if (monitor->rules.work_resets || threads_get_on(monitor, monitor->last_active))
            reset_idle(monitor, now);
        return;
    }
    double length = MIN(now - monitor->round_time, monitor->rules.longest_round);
    monitor->idle += job == WAITING_YES ? length : length / MAYBE_FACTOR;
    if (job == WAITING_MAYBE && source->find_blocked && !monitor->blocked &&
        monitor->idle * MAYBE_FACTOR >= LOOK_AFTER) {
        monitor->blocked = base_alloc((size_t)monitor->size, sizeof *monitor->blocked);
        source->find_blocked(source, monitor->blocked);
    }
    begin_round(monitor, now);
}

/* One that seems at work may only be stopped, while the others get on. */
static bool is_time_to_look_around(Monitor *monitor, double now)
{
    if (now - monitor->progress_time < LOOK_AFTER || now - monitor->look_time < LOOK_AROUND)
        return false;
    monitor->look_time = now;
    return true;
}

/* While a job is at work, one look at the rank that was active last time shows it. True if so. */
static bool glance(Monitor *monitor, RankSource *source, double now)
{
    if (look_at(monitor, source, monitor->last_active, now))
        note_progress(monitor, now);
    else if (!is_time_to_look_around(monitor, now) &&
             judge_rank(monitor, source, monitor->last_active, now) == WAITING_NO)
        end_round(monitor, source, WAITING_NO, now);
    else
        return false;
    return true;
}

static void sample(Monitor *monitor, RankSource *source, double now)
{
    bool round_is_over = now - monitor->round_time >= monitor->rules.shortest_round;
    if (source->is_costly && !round_is_over)
        return;
    if (!learn_size(monitor, source)) {
        begin_round(monitor, now);
        return;
    }
    if (source->is_costly && glance(monitor, source, now))
        return;
    if (look_at_all(monitor, source, now))
        note_progress(monitor, now);
    else if (round_is_over)
        end_round(monitor, source, judge_all(monitor, source, now), now);
}

void tool_monitor_sample(Monitor *monitor, RankSource *source, double now)
{
    sample(monitor, source, now);
    monitor->since_progress = now - monitor->progress_time;
}
