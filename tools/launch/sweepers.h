/* Starts a *sweeper* on each node of a Slurm job: `mpirr agent --sweep`, in a step of its own.
 *
 * When a step's last task on a node ends, Slurm kills all else of that step there. That takes the
 * node's agent before it can seal the tails of the ranks that died. scancel and the time limit do
 * the same to the batch script, and so to the mpirr command. A step of its own gets only SIGTERM,
 * and some time to act on it. So a sweeper seals what is left on its node, and the first of them
 * writes the job's ending if the command could not.
 *
 * The step's srun would kill it on being signalled itself. So that is killed as soon as the step
 * runs, after the child that it keeps to cancel the step should it die.
 */
#ifndef TOOLS_LAUNCH_SWEEPERS_H
#define TOOLS_LAUNCH_SWEEPERS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    uint32_t slurm_job; /* the latest that was given sweepers, or 0 */
    pid_t srun;         /* 0 once they run, or have failed to start */
    int arrived;
} Sweepers;

/* Does nothing if that job has them already. `variables` are as in a JobSpec. */
void tool_sweepers_start(Sweepers *sweepers, uint32_t slurm_job, int nodes, char *const *variables);

/* One of `count` has called. */
void tool_sweepers_note_arrival(Sweepers *sweepers, uint32_t slurm_job, int count);

/* Whether some may be yet to call. */
bool tool_sweepers_are_starting(Sweepers *sweepers);

/* Gives up on those. */
void tool_sweepers_close(Sweepers *sweepers);

#endif
