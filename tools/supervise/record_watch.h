/* Watches a job while it is being recorded: ends it if it hangs, and notes how it ended. */
#ifndef TOOLS_SUPERVISE_RECORD_WATCH_H
#define TOOLS_SUPERVISE_RECORD_WATCH_H

#include "tools/supervise/record_hosts.h"
#include "tools/supervise/supervisor.h"

typedef struct {
    /* These are set before tool_watch_start; RecordingSpec explains them. */
    double hang_timeout, hang_grace;
    bool unattended, is_task;
    const BlockFile *job_file;

    Supervisor supervisor;
    TailSource tails;
    RecordHosts hosts;
    JobSums sums;
    Meta earlier;    /* the keys of the `job` file about a script's earlier jobs */
    Meta left;       /* the ending that a sweeper has been given */
    int stopped_job; /* the one in which a script was told to end, once it has gone on; or 0 */
    bool may_linger;
    bool is_in_grace, was_slow, hung;
    bool has_remarked_on_stop, has_remarked_on_sight;
    double start_time;
    double blind_time;    /* since when a rank on another host has not been watched, or 0 */
    double all_died_time; /* when the last rank of a failed job was seen to have ended, or 0 */
    double idle;          /* how long the job had been idle when it was stopped or a rank died */
} Watch;

/* Starts the job with `variables`, to which it adds. `dir` must outlive the watch. False after a
 * remark; there is then nothing to close. */
bool tool_watch_start(Watch *watch, const char *dir, JobSpec job, Words *variables);

/* Waits for a moment. True once the job has ended. */
bool tool_watch_poll(Watch *watch);

/* Stops the job if it still runs, and has the other hosts seal their ranks. */
void tool_watch_stop(Watch *watch);

/* Adds the keys of the `job` file that say how the job has ended, but for its status. */
void tool_watch_describe_ending(const Watch *watch, Meta *meta);

/* Once that has been written. */
void tool_watch_close(Watch *watch);

#endif
