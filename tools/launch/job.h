/* Runs a command, usually an MPI launcher, with a preload in place on every rank.
 *
 * Invariant: no process of the job outlives it. A keeper process adopts every orphan, and kills
 * what is left when the command ends or when mpirr itself dies. Several jobs may run at once, and
 * the caller's other children are left alone.
 */
#ifndef TOOLS_LAUNCH_JOB_H
#define TOOLS_LAUNCH_JOB_H

#include <stdbool.h>
#include <sys/types.h>

enum { SHELL_SIGNAL_BASE = 128 };

/* A zeroed field changes nothing. */
typedef struct {
    char *const *command;
    const char *directory;
    const char *preload;    /* "record", "replay" or "solo" */
    char *const *variables; /* NAME=VALUE to set on every rank, or NAME to unset; ends with NULL */
    int input, output, errors; /* descriptors for the job's standard streams */
    bool silent;               /* what `output` and `errors` do not take is thrown away */
    bool own_session;          /* the terminal's signals do not reach it */
} JobSpec;

typedef struct {
    pid_t pid; /* of the command */
    bool ended;
    int status;      /* once ended, as a shell gives it: 128 + N for signal N */
    int signal;      /* the one that killed the command, or 0 */
    int interrupted; /* the first signal asking mpirr to end that was passed on, or 0 */
    pid_t keeper;
    int line; /* to the keeper; it can be read once the job has ended */
    bool own_session;
    unsigned signals_seen;
    double interrupt_time;
} Job;

/* From now on, signals that ask mpirr to end or are meant for the job (SIGINT, SIGTERM, SIGHUP,
 * SIGQUIT, SIGUSR1, SIGUSR2) are noted, and tool_job_poll passes them on. */
void tool_job_catch_signals(void);

/* The first of those that asked mpirr to end, or 0. */
int tool_job_interruption(void);

/* False, after a remark, if the command cannot be run. */
bool tool_job_start(Job *job, const JobSpec *spec);

/* Waits for at most `seconds`. True once the job has ended and all its processes are gone. */
bool tool_job_poll(Job *job, double seconds);

/* Asks the job to end, kills it if it has not within `grace` seconds, and waits. Harmless on a job
 * that has ended. */
void tool_job_stop(Job *job, double grace);

/* The absolute path of a file that is installed in $libdir/mpirr, or else is at `built` under the
 * top of the build tree. NULL, after a remark, if it is missing. The caller frees it. */
char *tool_job_find_file(const char *installed, const char *built);

/* The same for a preload, named as in a JobSpec. */
char *tool_job_find_preload(const char *side);

#endif
