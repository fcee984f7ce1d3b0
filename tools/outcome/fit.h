/* Whether the ranks' files of a job are all from one moment.
 *
 * A copy of a running job's record takes each rank's file at another time. Each file is sound, and
 * the whole looks like the record of a job that was killed along with mpirr. But one rank may have
 * received what another has not yet sent, and no replay can get there.
 */
#ifndef TOOLS_OUTCOME_FIT_H
#define TOOLS_OUTCOME_FIT_H

#include "tools/outcome/outcome.h"

/* A sentence that the caller frees, or NULL if the files fit. If mpirr did not see the job end,
 * this reads every event. */
char *tool_fit_find_problem(const RunSummary *summary);

#endif
