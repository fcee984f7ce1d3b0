/* Puts the verdict on a whole job's replay into words. Nothing here changes the job. */
#ifndef TOOLS_SUPERVISE_VERDICT_TEXT_H
#define TOOLS_SUPERVISE_VERDICT_TEXT_H

#include "tools/supervise/evidence.h"

/* The verdict's report, which the caller frees. */
char *tool_verdict_explain(const Evidence *evidence, const Verdict *verdict);

#endif
