/* Slurm's srun. It passes the whole environment, and its standard input, to every rank. */
#include <string.h>

#include "tools/launch/launcher.h"

static bool shares_input(const char *word)
{
    return strcmp(basename(word), "srun") == 0;
}

const Launcher tool_launcher_srun = {
    .names = (const char *const[]){"srun", NULL},
    .shares_input = shares_input,
};
