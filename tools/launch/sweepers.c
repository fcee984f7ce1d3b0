#include "tools/launch/sweepers.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libbase/process.h"
#include "libbase/support.h"
#include "tools/launch/launcher.h"
#include "tools/util/process.h"

static _Noreturn void become_srun(uint32_t slurm_job, int nodes, char *const *variables)
{
    Words names = {0};
    tool_srun_list_job_variables(&names);
    for (size_t i = 0; i < names.count; i++)
        unsetenv(names.items[i]);
    for (; *variables; variables++)
        if (strchr(*variables, '='))
            putenv(*variables);
    char *self = realpath("/proc/self/exe", NULL);
    setsid();
    base_process_close_all_but(-1);
    for (int fd = 0; fd >= 0 && fd < STDERR_FILENO;)
        fd = open("/dev/null", O_RDWR);
    execlp("srun", "srun", base_format("--jobid=%u", slurm_job), base_format("--nodes=%d", nodes),
           "--job-name=mpirr", "--overlap", "--ntasks-per-node=1", "--cpus-per-task=1",
           "--cpu-bind=none", "--mem=0", "--gres=none", "--mpi=none", "--export=ALL", "--chdir=/",
           "--input=none", "--output=none", "--error=none", self, "agent", "--sweep", NULL);
    _exit(EXIT_MPIRR);
}

void tool_sweepers_start(Sweepers *sweepers, uint32_t slurm_job, int nodes, char *const *variables)
{
    if (!slurm_job || nodes < 1 || slurm_job == sweepers->slurm_job)
        return;
    tool_sweepers_close(sweepers);
    pid_t pid = fork();
    if (pid == 0)
        become_srun(slurm_job, nodes, variables);
    *sweepers = (Sweepers){.slurm_job = slurm_job, .srun = pid > 0 ? pid : 0};
}

void tool_sweepers_note_arrival(Sweepers *sweepers, uint32_t slurm_job, int count)
{
    if (slurm_job != sweepers->slurm_job || ++sweepers->arrived < count || !sweepers->srun)
        return;
    tool_process_signal_children_of(sweepers->srun, SIGKILL);
    tool_sweepers_close(sweepers);
}

bool tool_sweepers_are_starting(Sweepers *sweepers)
{
    if (sweepers->srun && waitpid(sweepers->srun, NULL, WNOHANG) != 0)
        sweepers->srun = 0;
    return sweepers->srun;
}

void tool_sweepers_close(Sweepers *sweepers)
{
    if (!sweepers->srun)
        return;
    kill(sweepers->srun, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(sweepers->srun, NULL, 0));
    sweepers->srun = 0;
}
