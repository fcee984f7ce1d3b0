/* Reads a replay's verdict from its board, and puts it into words. Nothing here changes the job. */
#ifndef TOOLS_SUPERVISE_VERDICT_H
#define TOOLS_SUPERVISE_VERDICT_H

#include "tools/supervise/replay.h"
#include "tools/supervise/stall.h"

typedef struct {
    const RunSummary *summary; /* of the recorded run */
    const BoardSlot *slots;
    const Stall *stall;
    const Job *job;
    char *const *command;
    bool is_recorded_command;
} Evidence;

/* Leaves `report` NULL. */
Verdict tool_verdict_judge(const Evidence *evidence);

/* Fills in the report and the counts. */
void tool_verdict_explain(const Evidence *evidence, Verdict *verdict);

#endif
