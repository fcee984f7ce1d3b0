#include "tools/supervise/record_task.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "libbase/support.h"
#include "tools/hosts/live.h"
#include "tools/launch/environment.h"
#include "tools/launch/installation.h"
#include "tools/launch/launcher.h"
#include "tools/util/terminal.h"

/* Seconds. Thousands of tasks may be looking at one folder, so they look ever less often. */
static const double LONGEST_WAIT = 90, FIRST_NAP = 0.02, LONGEST_NAP = 1, SLOWING = 1.3;

/* A job that has been requeued has the same numbers as before. */
static char *default_name(void)
{
    const char *restarts = getenv("SLURM_RESTART_COUNT");
    return base_format("mpirr-%s.%s%s%s", getenv("SLURM_JOB_ID"), getenv("SLURM_STEP_ID"),
                       restarts ? "-" : "", restarts ? restarts : "");
}

static bool holds_another_record(const char *dir)
{
    Meta own = {0};
    Meta found = {0};
    format_meta_add_host(&own);
    char *path = base_format(JOB_FILE_FORMAT, dir);
    format_meta_read_first(path, &found);
    bool is_other = found.size && strcmp(format_meta_get(&found, "slurm_step", ""),
                                         format_meta_get(&own, "slurm_step", "")) != 0;
    free(path);
    format_meta_free(&found);
    format_meta_free(&own);
    return is_other;
}

static Meta await_contact(const char *dir)
{
    Meta contact = {0};
    double end = tool_seconds() + LONGEST_WAIT;
    for (double nap = FIRST_NAP;; nap = MIN(nap * SLOWING, LONGEST_NAP)) {
        hosts_live_read(dir, &contact);
        /* Task 0 says so. */
        if (holds_another_record(dir))
            _exit(EXIT_MPIRR);
        if (contact.size)
            return contact;
        if (tool_seconds() > end)
            base_fatal("task 0 has not begun a record in %s; all tasks must name the same folder, "
                       "on a shared file system\n"
                       "  If each task is a job of its own, run 'env -u SLURM_STEP_ID mpirr "
                       "record'.",
                       dir);
        usleep((useconds_t)(nap * 1e6));
    }
}

static _Noreturn void follow(const RecordingSpec *spec)
{
    char *preload = tool_installation_find_preload("record");
    if (!preload)
        _exit(EXIT_MPIRR);
    Meta contact = await_contact(spec->dir);
    Words variables = {0};
    tool_words_add_meta(&variables, &contact, "env");
    char *const *command = spec->job.command;
    tool_environment_apply(&(JobSpec){.command = command, .variables = variables.items}, preload);
    execvp(command[0], command);
    base_fatal("cannot run %s: %s", command[0], strerror(errno));
}

void tool_task_join(RecordingSpec *spec)
{
    int task = tool_srun_own_task(spec->job.command);
    if (task < 0)
        return;
    spec->is_task = true;
    spec->dir = spec->dir ? spec->dir : default_name();
    if (task > 0)
        follow(spec);
}
