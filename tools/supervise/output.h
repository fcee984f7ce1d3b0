/* How a replay's output compares with the record's. Each rank compares its own
 * (libreplay/os/output.h), and this sums them up. */
#ifndef TOOLS_SUPERVISE_OUTPUT_H
#define TOOLS_SUPERVISE_OUTPUT_H

#include "tools/supervise/other_files.h"
#include "tools/supervise/source_board.h"
#include "tools/supervise/verdict.h"

/* For the first `ranks` slots. Ends the report of a faithful replay with what was compared, and
 * adds the first difference to any report. Returns whether there is one with no known cause. */
bool tool_output_explain(const BoardSource *source, int ranks, const OtherFiles *others,
                         Verdict *verdict);

#endif
