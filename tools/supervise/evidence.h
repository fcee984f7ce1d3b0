/* What is known of a replay when its verdict is put into words. */
#ifndef TOOLS_SUPERVISE_EVIDENCE_H
#define TOOLS_SUPERVISE_EVIDENCE_H

#include "tools/supervise/judge.h"
#include "tools/supervise/source_board.h"

typedef struct {
    const RunSummary *summary; /* of the recorded run */
    Observation job;
    const BoardSource *source;
    char *const *command;
    bool is_recorded_command;
} Evidence;

#endif
