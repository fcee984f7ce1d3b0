#include "tools/supervise/record_watch.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libbase/process.h"
#include "libformat/jobs.h"
#include "tools/hosts/contact.h"
#include "tools/launch/launcher.h"
#include "tools/outcome/waits.h"
#include "tools/util/folder.h"
#include "tools/util/process.h"
#include "tools/util/terminal.h"

/* Seconds: from SIGTERM to SIGKILL, and for a launcher to exit once all its ranks have died. */
static const double GRACE = 5, LONGEST_CLEANUP = 20;

/* Seconds: for an agent to call, before a short job is worth a Slurm step for its sweepers, and for
 * the other ranks to follow a task that has failed. */
static const double LONGEST_CALL = 15, SHORT_JOB = 1, FOLLOWING = 0.5;

/* Seconds: for SIGTERM to reach a launcher, and between looks at whether it has. */
static const double LONGEST_DELIVERY = 3, TICK = 0.01;

/* For a job that the command's ending is not about. After a hang, no job is watched any more. */
static void describe_other_job(const Watch *watch, Meta *meta)
{
    const TailSource *tails = &watch->tails;
    if (tails->first_dead < 0 || watch->hung)
        return;
    format_jobs_add_key(meta, tails->job, "first_dead", tails->first_dead);
    format_jobs_add_key(meta, tails->job, "first_dead_time", (long long)tails->first_dead_time);
    format_jobs_add_key(meta, tails->job, "idle_ms", (long long)(watch->idle * 1000));
}

void tool_watch_describe_ending(const Watch *watch, Meta *meta)
{
    const Supervisor *supervisor = &watch->supervisor;
    const Job *job = &supervisor->job;
    format_meta_add_all(meta, &watch->earlier);
    if (watch->stopped_job) {
        describe_other_job(watch, meta);
        return;
    }
    format_meta_add(meta, "ending",
                    watch->hung                      ? "hang"
                    : supervisor->stop_time          ? "interrupted"
                    : job->signal && !watch->is_task ? "signal"
                                                     : "exit");
    format_meta_add_number(meta, "idle_ms", (long long)(watch->idle * 1000));
    if (!watch->hung && (job->interrupted || (job->signal && !watch->is_task)))
        format_meta_add_number(meta, "signal", job->interrupted ? job->interrupted : job->signal);
    if (supervisor->stop_time)
        format_meta_add_number(meta, "stop_time", (long long)supervisor->stop_time);
    if (watch->tails.first_dead >= 0) {
        format_meta_add_number(meta, "first_dead", watch->tails.first_dead);
        format_meta_add_number(meta, "first_dead_time", (long long)watch->tails.first_dead_time);
    }
}

static void leave_ending(Watch *watch)
{
    if (!watch->hosts.sweepers.arrived)
        return;
    Meta now = {0};
    tool_watch_describe_ending(watch, &now);
    if (watch->hosts.has_new_sweeper || now.size != watch->left.size ||
        memcmp(now.text, watch->left.text, now.size) != 0)
        tool_record_hosts_leave_ending(&watch->hosts, watch->job_file, &now);
    format_meta_free(&watch->left);
    watch->left = now;
}

/* The other tasks start once they have found the variables, and any may end the step at once. */
static bool admit_tasks(Watch *watch)
{
    watch->hosts.is_published = true;
    tool_record_hosts_sweep_own_job(&watch->hosts);
    tool_record_hosts_await_sweepers(&watch->hosts);
    leave_ending(watch);
    watch->hosts.is_published = false;
    bool is_published = tool_record_hosts_publish(&watch->hosts);
    if (!is_published)
        base_remark("cannot write to %s: %s", watch->tails.record, strerror(errno));
    return is_published;
}

bool tool_watch_start(Watch *watch, const char *dir, JobSpec job, Words *variables)
{
    watch->may_linger = tool_launcher_may_hang_after_crash(job.command[0]);
    watch->start_time = tool_seconds();
    tool_tails_open(&watch->tails, dir, 1, true);
    tool_record_hosts_open(&watch->hosts, &watch->tails, watch->hang_timeout, job.command,
                           variables);
    job.variables = variables->items;
    bool started = (!watch->is_task || admit_tasks(watch)) &&
                   tool_supervisor_start(&watch->supervisor, &job, &watch->tails.base,
                                         tool_monitor_recording_rules(watch->hang_timeout));
    if (started)
        tool_tails_wake_on(&watch->tails, watch->supervisor.job.socket);
    else
        tool_watch_close(watch);
    return started;
}

/* A command that is no launcher may have work left to do after its ranks have died. */
static void end_lingering_command(Watch *watch)
{
    if (!watch->unattended && !watch->may_linger)
        return;
    double limit = watch->unattended ? watch->hang_timeout : LONGEST_CLEANUP;
    const JobSums *sums = &watch->sums;
    if (!watch->all_died_time && watch->tails.first_dead >= 0 && sums->has_ended &&
        (sums->is_in_sight || sums->has_lost_sight))
        watch->all_died_time = tool_seconds();
    if (watch->all_died_time && tool_seconds() > watch->all_died_time + limit)
        tool_job_stop(&watch->supervisor.job, GRACE);
}

/* The mpiexec above the frozen parents of the ranks, if the command has started it; or 0. */
static pid_t find_launcher(const Watch *watch)
{
    for (int rank = 0; rank < watch->tails.count; rank++) {
        pid_t launcher = 0;
        for (pid_t pid = watch->tails.ranks[rank].frozen; pid > 1; pid = tool_process_parent(pid)) {
            if (pid == watch->supervisor.job.reaper)
                return launcher;
            if (!launcher && tool_launcher_is_mpiexec(base_process_read(pid).name))
                launcher = pid;
        }
    }
    return 0;
}

/* If Open MPI's mpiexec finds its children dead it aborts the job, and crashes if SIGTERM comes
 * then. One that wakes to SIGTERM cleans up without a word, but must not get a second. Behind a
 * script, it gets the signal once the script has ended, or from here if the script lives on. */
static void terminate_launcher(Watch *watch)
{
    Job *job = &watch->supervisor.job;
    pid_t launcher = find_launcher(watch);
    if (!launcher || kill(launcher, SIGSTOP) != 0)
        return;
    double end = tool_seconds() + LONGEST_DELIVERY;
    while (tool_process_state(launcher) != 'T' && tool_seconds() < end && !tool_job_poll(job, TICK))
        continue;
    tool_job_terminate(job);
    while (!tool_process_has_pending(launcher, SIGTERM) && tool_seconds() < end &&
           !tool_job_poll(job, TICK))
        continue;
    if (job->ended)
        return;
    if (job->pid != launcher && !tool_process_has_pending(launcher, SIGTERM))
        tool_process_signal(launcher, SIGTERM);
    kill(launcher, SIGCONT);
}

static void end_hung_job(Watch *watch)
{
    Supervisor *supervisor = &watch->supervisor;
    tool_supervisor_note_stop(supervisor);
    watch->hung = true;
    leave_ending(watch);
    if (!watch->unattended)
        base_remark("no rank has made progress for %g s; ending the job", watch->hang_timeout);
    tool_record_hosts_terminate(&watch->hosts, supervisor->job.reaper);
    terminate_launcher(watch);
    tool_tails_thaw(&watch->tails);
    tool_job_stop(&supervisor->job, GRACE);
}

/* A script may outlive the signal that was to end it. The ending stays with the job that it hit. */
static void leave_job(Watch *watch)
{
    if (!watch->supervisor.stop_time || watch->stopped_job) {
        describe_other_job(watch, &watch->earlier);
        return;
    }
    Meta ending = {0};
    tool_watch_describe_ending(watch, &ending);
    format_meta_add_number(&ending, "stopped_job", watch->tails.job);
    format_meta_free(&watch->earlier);
    watch->earlier = ending;
    watch->stopped_job = watch->tails.job;
}

/* Only a script's latest job is watched. */
static void follow_jobs(Watch *watch)
{
    TailSource *tails = &watch->tails;
    Supervisor *supervisor = &watch->supervisor;
    while (tool_tails_has_next_job(tails)) {
        int job = tails->job;
        const char *dir = tails->record;
        leave_job(watch);
        tool_tails_close(tails);
        tool_tails_open(tails, dir, job + 1, true);
        tool_record_hosts_follow(&watch->hosts);
        if (!supervisor->job.ended)
            tool_tails_wake_on(tails, supervisor->job.socket);
        IdleRules rules = supervisor->monitor.rules;
        tool_monitor_free(&supervisor->monitor);
        tool_monitor_init(&supervisor->monitor, rules, tool_seconds());
        supervisor->has_noted_files = false;
        watch->all_died_time = watch->idle = 0;
    }
}

static void remark_on_stop(Watch *watch)
{
    if (watch->has_remarked_on_stop || watch->sums.stopped < 0)
        return;
    watch->has_remarked_on_stop = true;
    base_remark("rank %d is stopped by a signal, so the job does not count as hung",
                watch->sums.stopped);
}

static void remark_on_sight(Watch *watch)
{
    if (watch->sums.is_in_sight || watch->tails.known == watch->tails.count ||
        watch->sums.has_lost_sight)
        watch->blind_time = 0;
    else if (!watch->blind_time)
        watch->blind_time = tool_seconds();
    if (watch->has_remarked_on_sight || watch->hang_timeout <= 0 || !watch->blind_time ||
        tool_seconds() < watch->blind_time + LONGEST_CALL)
        return;
    watch->has_remarked_on_sight = true;
    char *where = hosts_contact_describe(watch->hosts.hub.contact);
    base_remark("a hang cannot be found, because some ranks' hosts have not called %s\n"
                "  If they can reach only one of this host's interfaces, name it in "
                "MPIRR_INTERFACE.",
                where);
    free(where);
}

/* It takes every rank's tail, and those of other hosts cannot be trusted here. */
static bool is_deadlocked(const Watch *watch)
{
    if (watch->tails.elsewhere)
        return false;
    Record record;
    char *problem;
    RunSummary summary = {0};
    if (format_record_try_open(&record, watch->tails.record, &problem))
        tool_summary_skim(&summary, &record);
    bool is_certain = summary.ranks && tool_waits_are_deadlocked(&summary);
    tool_summary_free(&summary);
    format_record_close(&record);
    free(problem);
    return is_certain;
}

/* On a crowded machine, or in a long collective, a job can stand still without being stuck. Another
 * run could not tell which it was, for it may see other clocks and entropy. So this one gets time.
 */
static bool has_hung(Watch *watch, const Observation *job)
{
    bool was_in_grace = watch->is_in_grace;
    watch->is_in_grace = tool_judge_hang(job, watch->hang_timeout);
    watch->was_slow |= was_in_grace && !watch->is_in_grace;
    return watch->is_in_grace && (tool_judge_hang(job, watch->hang_timeout + watch->hang_grace) ||
                                  (!was_in_grace && is_deadlocked(watch)));
}

/* Slurm learns that a task has failed only when it exits, and may be waiting for that to end the
 * others. So this one must not wait for them, and leaves the record to the sweepers. */
static bool task_has_ended(Watch *watch)
{
    const Job *job = &watch->supervisor.job;
    if (watch->sums.has_ended || watch->hung)
        return true;
    if (!watch->all_died_time)
        watch->all_died_time = tool_seconds();
    bool must_go = (job->status != 0 && watch->hang_timeout <= 0) || tool_job_interruption();
    if (must_go && tool_seconds() > watch->all_died_time + FOLLOWING) {
        base_remark("%s will be complete once the other ranks have ended", watch->tails.record);
        _exit(job->status);
    }
    watch->tails.base.wait(&watch->tails.base);
    return false;
}

bool tool_watch_poll(Watch *watch)
{
    Supervisor *supervisor = &watch->supervisor;
    tool_supervisor_poll(supervisor);
    follow_jobs(watch);
    if (!watch->unattended && tool_seconds() > watch->start_time + SHORT_JOB)
        tool_record_hosts_sweep_own_job(&watch->hosts);
    watch->sums = tool_record_hosts_sum(&watch->hosts, &supervisor->monitor);
    Observation job = {.idle = watch->sums.idle, .ended = supervisor->job.ended && !watch->is_task};
    bool hangs = !supervisor->stop_time && has_hung(watch, &job);
    if (hangs ||
        (!supervisor->stop_time && watch->tails.first_dead < 0 && !watch->sums.has_lost_sight))
        watch->idle = job.idle;
    leave_ending(watch);
    if (hangs)
        end_hung_job(watch);
    remark_on_stop(watch);
    remark_on_sight(watch);
    end_lingering_command(watch);
    return supervisor->job.ended && (!watch->is_task || task_has_ended(watch));
}

void tool_watch_stop(Watch *watch)
{
    Supervisor *supervisor = &watch->supervisor;
    if (!supervisor->job.ended || supervisor->job.interrupted)
        tool_supervisor_note_stop(supervisor);
    tool_job_stop(&supervisor->job, GRACE);
    tool_tails_wait(&watch->tails, 0);
    follow_jobs(watch);
    leave_ending(watch);
    tool_record_hosts_finish(&watch->hosts);
}

void tool_watch_close(Watch *watch)
{
    char *live = base_format(LIVE_FOLDER_FORMAT, watch->tails.record);
    tool_tails_close(&watch->tails);
    tool_folder_remove(live);
    free(live);
    tool_record_hosts_close(&watch->hosts);
    tool_supervisor_free(&watch->supervisor);
    format_meta_free(&watch->earlier);
    format_meta_free(&watch->left);
}
