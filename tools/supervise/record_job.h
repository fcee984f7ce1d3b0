/* Records a job: makes the folder, runs the command under librecord.so, supervises it, and
 * leaves the record sealed with a `job` file that says how it ended. */
#ifndef TOOLS_SUPERVISE_RECORD_JOB_H
#define TOOLS_SUPERVISE_RECORD_JOB_H

#include <stdint.h>

#include "tools/launch/job.h"

typedef struct {
    const char *dir; /* NULL for the next free mpirr-N */
    const char *tail_dir;
    double hang_timeout; /* 0 for none */
    double hang_grace;   /* how much longer to wait, unless the ranks are in a deadlock */
    bool verify, no_clocks, no_files, no_threads, serial, reductions;
    const char *file_budget, *reduction_budget; /* sizes, or NULL */
    bool chaos, unbuffered;
    uint64_t seed; /* of the chaos */
    /* Nobody is watching: ending a hung job draws no remark, and a command that outlives its
     * failed ranks by the hang timeout is ended too. */
    bool unattended;
    bool is_task; /* the command is one rank of the job; see record_task.h */
    /* The command and how to run it. The preload is filled in, `variables` are added to the
     * recording's own, and `input` (standard input if 0) is kept unless it is a terminal. */
    JobSpec job;
} RecordingSpec;

typedef struct {
    char *dir;       /* the record's folder, which the caller frees; NULL if there is no record */
    int status;      /* the job's, or EXIT_HANG, or EXIT_MPIRR if there is no record */
    int job_count;   /* of the MPI jobs that the command ran */
    bool hung;       /* the hang timeout ended it */
    bool was_slow;   /* it stood still for the hang timeout, and then got on */
    int interrupted; /* the signal that ended it by way of mpirr, or 0 */
    bool incomplete; /* some rank's record is missing or had to stop; there has been a remark */
} RecordingResult;

/* Makes or takes the empty folder that a record asked for as `wanted` would go into, and returns
 * its name for the caller to free. NULL, after a remark, on an error. */
char *tool_recording_claim(const char *wanted, bool *made);

/* A seed for a user who gave none: different each time, and short enough to type. */
long long tool_recording_fresh_seed(void);

typedef struct Recording Recording;

/* NULL, after a remark, on an error. */
Recording *tool_recording_start(const RecordingSpec *spec);

/* Waits for a moment. True once the job has ended. */
bool tool_recording_poll(Recording *recording);

/* Stops the job if it still runs, completes the record and frees `recording`. */
RecordingResult tool_recording_finish(Recording *recording);

/* All three steps. */
RecordingResult tool_recording_run(const RecordingSpec *spec);

#endif
