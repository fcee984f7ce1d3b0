/* The variables that a record keeps for the whole job, and that a replay's processes start with. */
#ifndef TOOLS_LAUNCH_VARIABLES_H
#define TOOLS_LAUNCH_VARIABLES_H

#include "libformat/meta.h"
#include "tools/util/text.h"

/* Adds settings for JobSpec.variables: the search paths and what --keep-env named. With `no_env`,
 * adds instead the one that leaves the program's own lookups real. */
void tool_variables_restore(Words *variables, const Meta *meta, bool no_env);

#endif
