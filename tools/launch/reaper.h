/* The process that stands between mpirr and a job's command. As a child subreaper (prctl(2))
 * it adopts the job's orphans, and it ends only when no process of the job is left. If it had
 * to signal them, it also removes their files (leftovers.h).
 *
 * It talks to mpirr over the socket `parent`, an int at a time. It sends the command's pid, or a
 * negated errno if the command cannot be run, and at the very end its wait status. It takes signals
 * to pass on. SIGKILL, or the socket closing, makes it kill everything.
 */
#ifndef TOOLS_LAUNCH_REAPER_H
#define TOOLS_LAUNCH_REAPER_H

#include "tools/launch/job_spec.h"

/* Call in a new child that has every signal blocked and the job's environment. */
_Noreturn void tool_reaper_run(const JobSpec *spec, int parent);

#endif
