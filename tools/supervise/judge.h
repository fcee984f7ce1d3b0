/* Decides what has become of a job. These functions depend on their arguments alone.
 *
 * A replay is called faithful only if every rank was seen to reach its recorded end, and stalled
 * only if every rank was seen to wait. Verdicts from here have no counts and no report yet.
 */
#ifndef TOOLS_SUPERVISE_JUDGE_H
#define TOOLS_SUPERVISE_JUDGE_H

#include "libcontrol/snapshot.h"
#include "tools/outcome/summary.h"
#include "tools/supervise/verdict.h"

/* A job at one moment. */
typedef struct {
    const RankSnapshot *ranks;
    int size;
    double since_progress, idle; /* as in a Monitor */
    bool ended;                  /* these three as in a Job */
    int status, interrupted;
} Observation;

/* Whether a job that is being recorded is to be ended as hung. A timeout of 0 is none. */
bool tool_judge_hang(const Observation *job, double timeout);

/* `expected_status` is the one that the command must exit with if every rank finishes, or -1. */
Verdict tool_judge_replay(const Observation *job, const RunSummary *recorded, int expected_status);

/* Adds the ranks' counts and caveats to the verdict. */
void tool_judge_count(const Observation *job, Verdict *verdict);

/* How the rank of an extract ended in its job. */
typedef struct {
    EndingKind ending;
    int32_t code;
    bool finalized;
    bool may_never_end; /* it was killed in its own code, so it may make no further call */
    int job_status;
} SoloEnding;

/* For a job of one rank. The verdict's `rank` is left -1. */
Verdict tool_judge_solo(const Observation *job, const SoloEnding *recorded);

#endif
