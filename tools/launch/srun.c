/* Slurm's srun. It passes its standard input to every rank, and the whole environment unless it is
 * told otherwise, which libshim/core/srun.c sees to. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libbase/support.h"
#include "tools/launch/launcher.h"
#include "tools/util/process.h"

static bool is_srun(const char *word)
{
    return strcmp(basename(word), "srun") == 0;
}

static bool submits(const char *word)
{
    return is_srun(word) || strcmp(basename(word), "salloc") == 0 ||
           strcmp(basename(word), "sbatch") == 0;
}

const Launcher tool_launcher_srun = {
    .names = (const char *const[]){"srun", NULL},
    .shares_input = is_srun,
    .host_words = (const char *const[]){"srun", "salloc", "sbatch", NULL},
    .host_variables = (const char *const[]){"SLURM_JOB_ID", NULL},
    .must_end_itself = true,
};

bool tool_srun_is_in(const Meta *job)
{
    const char *word = format_meta_get(job, "arg", NULL);
    while (word && !submits(word))
        word = format_meta_next(job, "arg", word);
    return word;
}

/* The others say where the cluster is. */
void tool_srun_list_job_variables(Words *names)
{
    static const char *const slurms[] = {"SLURM_*", "SRUN_*", NULL};
    static const char *const clusters[] = {"SLURM_CONF*", "SLURM_CLUSTERS", "SLURM_JWT", NULL};
    for (char **entry = environ; *entry; entry++) {
        char *name = base_format("%.*s", (int)strcspn(*entry, "="), *entry);
        if (base_matches_any(name, slurms) && !base_matches_any(name, clusters))
            tool_words_add(names, name);
        else
            free(name);
    }
}

/* Under `srun --pty bash`, or in the shell of salloc, the variables are those of a task too. */
int tool_srun_own_task(char *const *command)
{
    for (char *const *word = command; *word; word++)
        if (submits(*word))
            return -1;
    bool is_task = !tool_launcher_has_mpiexec(command) &&
                   tool_process_variable("SLURM_STEP_NUM_TASKS", -1) > 1 &&
                   getenv("SLURM_JOB_ID") && getenv("SLURM_STEP_ID") && !getenv("SLURM_PTY_PORT");
    return is_task ? (int)tool_process_variable("SLURM_PROCID", -1) : -1;
}

bool tool_srun_is_launcher(char *const *command)
{
    return (is_srun(command[0]) && !tool_launcher_has_mpiexec(command)) ||
           tool_srun_own_task(command) >= 0;
}
