/* Tells a job that is stuck from one that is slow, by adding up its idle time.
 *
 * Time is cut into short rounds. A round is idle if no rank made progress in it and every rank was
 * seen to wait. A rank that computes, sleeps, is stopped or gets no CPU does not wait, so no time
 * is idle however long that takes. Any progress sets the idle time back to 0.
 *
 * The monitor learns of the world only through its source, and is told the time.
 */
#ifndef TOOLS_SUPERVISE_MONITOR_H
#define TOOLS_SUPERVISE_MONITOR_H

#include "tools/supervise/source.h"
#include "tools/supervise/waiting.h"

/* Times are in seconds. */
typedef struct {
    Waiting (*is_waiting)(const RankSnapshot *rank, RankTrend trend);
    /* A round counts for no more than the longest: mpirr may have been stopped along with the job,
     * or the machine may be overloaded. */
    double shortest_round, longest_round;
    double poll_gap; /* a rank that has not polled for this long is computing */
    /* Whether a rank at work sets the idle time back to 0, or only keeps the round from ending. */
    bool work_resets;
} IdleRules;

/* `hang_timeout` is the idle time of interest, or 0. */
IdleRules tool_monitor_recording_rules(double hang_timeout);
IdleRules tool_monitor_replay_rules(void);

typedef struct RankPast RankPast;

typedef struct {
    double since_progress; /* seconds since any rank made progress */
    /* The part of that in which all waited. It rises at a twelfth of the rate while some rank may
     * be working inside MPI, or some thread may be about to wake. */
    double idle;
    RankSnapshot *ranks; /* the latest of each; from a costly source, some may be old */
    int size;

    IdleRules rules;
    RankPast *past;
    size_t capacity;
    bool *blocked;   /* by rank, once the job has been idle for a while; otherwise NULL */
    int last_active; /* the rank that is likeliest to show that the job is at work */
    double progress_time, round_time;
    double look_time; /* of the latest look at all ranks, while one was at work */
} Monitor;

void tool_monitor_init(Monitor *monitor, IdleRules rules, double now);
void tool_monitor_sample(Monitor *monitor, RankSource *source, double now);
void tool_monitor_free(Monitor *monitor);

#endif
