/* Puts the verdict on a whole job's replay into words. Nothing here changes the job. */
#ifndef TOOLS_SUPERVISE_VERDICT_TEXT_H
#define TOOLS_SUPERVISE_VERDICT_TEXT_H

#include <stdio.h>

#include "tools/supervise/evidence.h"

/* The verdict's report, which the caller frees. */
char *tool_verdict_explain(const Evidence *evidence, const Verdict *verdict);

/* Lists the CAVEAT_ bits as clauses that follow `before`. Prints nothing if there are none. */
void tool_verdict_print_caveats(FILE *out, uint32_t caveats, const char *before);

#endif
