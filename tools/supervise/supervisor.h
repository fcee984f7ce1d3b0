/* Supervising a running job. This is the main header of tools/supervise.
 *
 * A launcher tells one thing about its job: the exit status, if it ever ends. mpirr must know more.
 * While recording: which rank died first, and whether the job hangs. While replaying: whether the
 * ranks keep to the record, whether they have reached its end, which may be a hang too, and whether
 * they are stuck. Elapsed time tells none of that, because a rank may compute for an hour between
 * two MPI calls. So the supervisor looks at the ranks themselves, always in the same four steps:
 *
 *     source    takes a snapshot of each rank            source.h; tails, the board and /proc
 *     monitor   adds up the time without progress        monitor.h, waiting.h
 *     judge     turns both into a verdict                judge.h
 *     owner     acts on it: ends the job, and reports    record_job.h, replay.h
 *
 * Snapshots are plain data, and the monitor and the judge touch no process, file or clock. So they
 * do not care where a rank runs, and they are tested without a job (tests/unit/judgement.c).
 */
#ifndef TOOLS_SUPERVISE_SUPERVISOR_H
#define TOOLS_SUPERVISE_SUPERVISOR_H

#include "tools/launch/job.h"
#include "tools/supervise/judge.h"
#include "tools/supervise/monitor.h"
#include "tools/supervise/replay_hosts.h"

typedef struct {
    Job job;
    RankSource *source;
    ReplayHosts *hosts; /* if its owner sets this, waiting serves them */
    Monitor monitor;
    bool has_noted_files;
    uint64_t stop_time; /* when mpirr set about ending the job, in ns since the epoch; or 0 */
} Supervisor;

/* Starts the job, and from now on passes signals to it. False after a remark. */
bool tool_supervisor_start(Supervisor *supervisor, const JobSpec *job, RankSource *source,
                           IdleRules rules);

/* One turn of the loop: tool_supervisor_wait, and then a look at the ranks. */
void tool_supervisor_poll(Supervisor *supervisor);

/* Waits for a moment, or until the job ends. */
void tool_supervisor_wait(Supervisor *supervisor);

/* What the last poll saw. The snapshots last until the next. */
Observation tool_supervisor_observation(const Supervisor *supervisor);

/* Sets `stop_time`, unless it is set. A rank that dies after that did not fail by itself. */
void tool_supervisor_note_stop(Supervisor *supervisor);

/* The job must have ended. Harmless on a zeroed one. */
void tool_supervisor_free(Supervisor *supervisor);

#endif
