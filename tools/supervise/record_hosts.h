/* What the supervisor of a recording knows of other hosts, and asks of them.
 *
 * Each host's agent watches its own ranks with a monitor of its own, and reports only sums
 * (HostReport). The job has been idle for as long as its least idle host, provided that every rank
 * is on some host that reports. So the supervisor's work grows with the hosts and not the ranks,
 * and is none while the job gets on.
 */
#ifndef TOOLS_SUPERVISE_RECORD_HOSTS_H
#define TOOLS_SUPERVISE_RECORD_HOSTS_H

#include "libformat/meta.h"
#include "tools/hosts/hub.h"
#include "tools/launch/sweepers.h"
#include "tools/supervise/monitor.h"
#include "tools/supervise/source_tails.h"

typedef struct {
    Hub hub;
    TailSource *tails; /* the supervisor's own */
    Words variables;   /* the job's */
    Sweepers sweepers;
    int job, departed; /* how many of that job's ranks have lost their agent */
    double work_time;  /* when some host was last known not to be idle */
    bool is_published, has_viewer, has_new_sweeper;
} RecordHosts;

/* A job on all its hosts. */
typedef struct {
    double idle;
    bool is_in_sight; /* every rank is watched; otherwise `idle` is 0 */
    bool has_lost_sight, has_ended;
    int stopped; /* as in a HostReport */
} JobSums;

/* The report on the ranks of one host. */
HostReport tool_record_hosts_report(const TailSource *tails, const Monitor *monitor,
                                    double hang_timeout);

/* Adds the hub's variables to the job's. `tails` must be open, and is closed by the caller. */
void tool_record_hosts_open(RecordHosts *hosts, TailSource *tails, double hang_timeout,
                            char *const *command, Words *variables);
void tool_record_hosts_close(RecordHosts *hosts);

/* After `tails` has been opened anew. */
void tool_record_hosts_follow(RecordHosts *hosts);

/* Writes the file of tools/hosts/live.h, unless it is there. False with errno set. */
bool tool_record_hosts_publish(RecordHosts *hosts);

/* Starts sweepers if this process is in a Slurm job. They start by themselves once a rank on
 * another host is. */
void tool_record_hosts_sweep_own_job(RecordHosts *hosts);
void tool_record_hosts_await_sweepers(RecordHosts *hosts);

/* Once in each turn of the supervisor's loop, after `monitor` has sampled `tails`. */
JobSums tool_record_hosts_sum(RecordHosts *hosts, const Monitor *monitor);

/* Ends the ranks of a job that hangs; see tool_tails_terminate. Their parents on this host stay
 * frozen until tool_tails_thaw. */
void tool_record_hosts_terminate(RecordHosts *hosts, pid_t reaper);

/* Tells the first sweeper what to append to the `job` file, should this process be killed. */
void tool_record_hosts_leave_ending(RecordHosts *hosts, const BlockFile *file, const Meta *ending);

/* Once the job has ended: has each host seal its ranks, and waits for that. */
void tool_record_hosts_finish(RecordHosts *hosts);

#endif
