/* Puts the verdict on a whole job's replay into words. Nothing here changes the job. */
#ifndef TOOLS_SUPERVISE_VERDICT_TEXT_H
#define TOOLS_SUPERVISE_VERDICT_TEXT_H

#include "tools/supervise/judge.h"
#include "tools/supervise/source_board.h"

typedef struct {
    const RunSummary *summary; /* of the recorded run */
    Observation job;
    const BoardSource *source;
    char *const *command;
    bool is_recorded_command;
} Evidence;

/* The verdict's report, which the caller frees. */
char *tool_verdict_explain(const Evidence *evidence, const Verdict *verdict);

#endif
