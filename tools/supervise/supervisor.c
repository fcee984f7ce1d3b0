#include "tools/supervise/supervisor.h"

#include "tools/util/terminal.h"

/* Seconds between polls, for a source that has no way of its own to wait. */
static const double TICK = 0.02;

bool tool_supervisor_start(Supervisor *supervisor, const JobSpec *job, RankSource *source,
                           IdleRules rules)
{
    *supervisor = (Supervisor){.source = source};
    tool_monitor_init(&supervisor->monitor, rules, tool_seconds());
    tool_job_catch_signals();
    return tool_job_start(&supervisor->job, job);
}

void tool_supervisor_note_stop(Supervisor *supervisor)
{
    if (!supervisor->stop_time)
        supervisor->stop_time = tool_nanoseconds();
}

void tool_supervisor_wait(Supervisor *supervisor)
{
    RankSource *source = supervisor->source;
    if (source->wait && !supervisor->job.ended)
        source->wait(source);
    bool had_ended = supervisor->job.ended;
    if (supervisor->hosts && !had_ended)
        tool_replay_hosts_wait(supervisor->hosts, supervisor->job.socket);
    /* Before polling the job, which passes the signal on. */
    if (tool_job_interruption())
        tool_supervisor_note_stop(supervisor);
    if (tool_job_poll(&supervisor->job, source->wait || supervisor->hosts ? 0 : TICK) && !had_ended)
        tool_replay_hosts_flush(supervisor->hosts);
}

/* A rank that has started has mapped the segments that it shares with the others. */
static void note_files(Supervisor *supervisor)
{
    const Monitor *monitor = &supervisor->monitor;
    for (int rank = 0; rank < monitor->size && !supervisor->has_noted_files; rank++) {
        supervisor->has_noted_files = monitor->ranks[rank].state != BOARD_ABSENT;
        if (supervisor->has_noted_files)
            tool_job_note_files(&supervisor->job);
    }
}

/* The job comes first, so that once it has ended the snapshots are final. */
void tool_supervisor_poll(Supervisor *supervisor)
{
    tool_supervisor_wait(supervisor);
    tool_monitor_sample(&supervisor->monitor, supervisor->source, tool_seconds());
    note_files(supervisor);
}

Observation tool_supervisor_observation(const Supervisor *supervisor)
{
    const Monitor *monitor = &supervisor->monitor;
    return (Observation){.ranks = monitor->ranks,
                         .size = monitor->size,
                         .since_progress = monitor->since_progress,
                         .idle = monitor->idle,
                         .ended = supervisor->job.ended,
                         .status = supervisor->job.status,
                         .interrupted = supervisor->job.interrupted};
}

void tool_supervisor_free(Supervisor *supervisor)
{
    tool_monitor_free(&supervisor->monitor);
}
