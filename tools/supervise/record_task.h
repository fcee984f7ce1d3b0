/* `srun mpirr record ./app`, where every task of a Slurm step runs the command.
 *
 * Task 0 supervises the job, as if its program were the launcher. Each other task waits until that
 * has published the job's variables (tools/hosts/live.h), and then becomes its program.
 */
#ifndef TOOLS_SUPERVISE_RECORD_TASK_H
#define TOOLS_SUPERVISE_RECORD_TASK_H

#include "tools/supervise/record_job.h"

/* Does nothing outside such a task. In task 0 it sets `is_task`, and a folder if there is none. In
 * the others it does not return. */
void tool_task_join(RecordingSpec *spec);

#endif
