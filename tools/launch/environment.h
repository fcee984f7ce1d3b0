/* The environment that carries a preload and its variables to every rank, on any host. */
#ifndef TOOLS_LAUNCH_ENVIRONMENT_H
#define TOOLS_LAUNCH_ENVIRONMENT_H

#include "tools/launch/job_spec.h"

/* Changes this process's environment into the job's. `preload` is a path, or NULL. */
void tool_environment_apply(const JobSpec *spec, const char *preload);

#endif
