/* The MPI jobs that a script runs before the one that is to be replayed (libformat/jobs.h).
 *
 * They must be replayed too: they write the files that it reads, and their statuses steer the
 * script. Each is judged like any replay. One that fails or hangs as it did in the record is helped
 * to its end, so that the script goes on. One that leaves its record ends the whole replay.
 */
#ifndef TOOLS_SUPERVISE_EARLIER_JOBS_H
#define TOOLS_SUPERVISE_EARLIER_JOBS_H

#include "tools/supervise/replay.h"

typedef struct EarlierJob EarlierJob;

typedef struct {
    EarlierJob *jobs;
    int count;
    int current;      /* the first that is not over */
    int slots;        /* the ranks of all of them */
    uint32_t caveats; /* of those that have been judged */
    char *report;     /* theirs, each with the "mpirr: " of what follows; or NULL */
} EarlierJobs;

/* Opens the jobs before `record`'s. False after a remark. It must be closed either way, and a
 * zeroed one has no jobs. */
bool tool_earlier_jobs_open(EarlierJobs *earlier, const Record *record);
void tool_earlier_jobs_close(EarlierJobs *earlier);

const RunSummary *tool_earlier_jobs_summary(const EarlierJobs *earlier, int index);

/* The setting of MPIRR_JOBS (libreplay/job.h). The caller frees it. Their slots follow those of
 * `record`'s job on the board. */
char *tool_earlier_jobs_variable(const EarlierJobs *earlier, const Record *record);

/* After each poll of the replay while `current` is below `count`. Any verdict but VERDICT_NONE is
 * that of the whole replay, and `report` then explains it. */
Verdict tool_earlier_jobs_judge(EarlierJobs *earlier, const Replay *replay, char *const *command);

#endif
