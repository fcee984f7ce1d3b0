/* Starting and stopping a job. This is the main header of tools/launch.
 *
 * mpirr does not start ranks. It runs the user's command, such as `mpiexec -n 4 ./app` or a script
 * that runs that, and the launcher starts them, perhaps on other hosts. Three things must hold
 * nonetheless:
 *
 * - Every rank loads mpirr's preload and gets its variables. They travel in the environment
 *   (environment.h), which each launcher passes on in its own way (launcher.h). If no rank gets
 *   them, diagnose.h looks for the reason.
 * - Signals for the job reach it, while mpirr lives on to finish the record.
 * - No process of the job outlives it, even if mpirr is killed. A reaper stands between the two,
 *   adopts every orphan, and kills what is left when either ends (reaper.h):
 *
 *       mpirr --- reaper --- mpiexec --- proxy --- ranks
 *
 * Several jobs may run at once, and the caller's other children are left alone. Nothing here knows
 * what the ranks are doing; that is for tools/supervise.
 */
#ifndef TOOLS_LAUNCH_JOB_H
#define TOOLS_LAUNCH_JOB_H

#include <stdbool.h>
#include <sys/types.h>

#include "tools/launch/job_spec.h"

typedef struct {
    pid_t pid; /* of the command */
    bool ended;
    int status;      /* once ended, as a shell gives it: 128 + N for signal N */
    int signal;      /* the one that killed the command, or 0 */
    int interrupted; /* the first signal asking mpirr to end that was passed on, or 0 */
    pid_t reaper;
    int socket; /* to the reaper; it can be read once the job has ended */
    bool own_session;
    unsigned signals_seen;
    double interrupt_time;
    bool terminated;
} Job;

/* From now on, signals that ask mpirr to end or are meant for the job (SIGINT, SIGTERM, SIGHUP,
 * SIGQUIT, SIGUSR1, SIGUSR2) are noted, and tool_job_poll passes them on. */
void tool_job_catch_signals(void);

/* The first of those that asked mpirr to end, or 0. */
int tool_job_interruption(void);

/* False, after a remark, if the command cannot be run. */
bool tool_job_start(Job *job, const JobSpec *spec);

/* Once the ranks have started: has their files noted (leftovers.h), in case a signal that does not
 * come by way of mpirr kills them. */
void tool_job_note_files(const Job *job);

/* Waits for at most `seconds`. True once the job has ended and all its processes are gone. */
bool tool_job_poll(Job *job, double seconds);

/* Asks the job to end, kills it if it has not within `grace` seconds, and waits. Harmless on a job
 * that has ended. */
void tool_job_stop(Job *job, double grace);

/* Sends the SIGTERM of tool_job_stop ahead of it. The command gets only one. */
void tool_job_terminate(Job *job);

#endif
