/* What differs between MPI launchers. Each has a file that fills in one Launcher: hydra.c for
 * MPICH's, openmpi.c, srun.c and apptainer.c. No other file knows a launcher's options or habits.
 *
 * A command's words do not tell the launcher: "mpiexec" is the name of several, and a script may
 * hide any. Once a rank has started, its MPI's ABI tells. Until then, every launcher is served.
 */
#ifndef TOOLS_LAUNCH_LAUNCHER_H
#define TOOLS_LAUNCH_LAUNCHER_H

#include <sys/types.h>

#include "libformat/meta.h"
#include "tools/util/text.h"

/* A zeroed field means that the launcher has no such need or habit. Lists end with NULL. */
typedef struct {
    const char *abi;          /* of the MPI that it comes with, as a record's key "abi" has it */
    const char *const *names; /* what its program's name begins with */

    /* Changes this process's environment so that the variables `names` reach other hosts. */
    void (*export_variables)(char *const *command, const Words *names);
    /* Whether this word of a command may give standard input to other ranks than rank 0. */
    bool (*shares_input)(const char *word);

    /* Words of a command that send ranks to other hosts, and variables that do. */
    const char *const *host_words, *const *host_variables;
    const char *interface_variable; /* names the network interface that it keeps to */

    /* The options that keep a job on this host: once, and before each program's "-n". */
    char *const *local_options, *const *local_program_options;

    /* What a job leaves behind if it is killed, as shell patterns: the names of files that its
     * processes map, and the paths below the temporary folder that are named after the launcher,
     * with "#" for its pid. */
    const char *const *segments, *const *session_folders;

    bool may_hang_after_crash; /* it may never exit, though every rank has died */
    bool must_end_itself;      /* SIGKILL may leave its ranks running, and SIGTERM does not */
    bool needs_no_cleanup;     /* SIGKILL leaves nothing of it behind */
} Launcher;

extern const Launcher tool_launcher_hydra, tool_launcher_openmpi, tool_launcher_srun,
    tool_launcher_apptainer;

/* The launcher that comes with the MPI of that ABI. Hydra for an unknown one. */
const Launcher *tool_launcher_for_abi(const char *abi);

/* Whether a path or name may be that of an MPI's own launcher, as opposed to a batch system's. */
bool tool_launcher_is_mpiexec(const char *program);

/* Whether any of the words is such a launcher. */
bool tool_launcher_has_mpiexec(char *const *words);

/* These ask every launcher that the command might be or run. */
bool tool_launcher_may_hang_after_crash(const char *program);
bool tool_launcher_must_end_itself(const char *program);
bool tool_launcher_names_hosts(char *const *command);
bool tool_launcher_shares_input(const char *word);
bool tool_launcher_owns_segment(const char *name);
void tool_launcher_add_session_folders(const char *temporary, pid_t pid, Words *paths);
void tool_launcher_export_variables(char *const *command, const Words *names);

/* Whether this process's variables give a launcher other hosts, as in a batch job. */
bool tool_launcher_is_given_hosts(void);

/* The network interface that MPIRR_INTERFACE names, or else that the command's launcher may be told
 * to keep to; or NULL. */
const char *tool_launcher_interface(char *const *command);

/* The end of `command`, from the word that starts every rank's container; or NULL. */
char *const *tool_apptainer_find(char *const *command);

/* The path of the image that those words name, a file or a folder; NULL for a URL or no words. The
 * caller frees it. */
char *tool_apptainer_image(char *const *container, const char *cwd);

/* What `path` in that container is on the host, if the words, the variables or Apptainer's defaults
 * bind it; otherwise NULL. The caller frees it. */
char *tool_apptainer_host_path(char *const *container, const char *cwd, const char *path);

/* Whether srun itself starts the ranks of `command`, with no launcher of MPI's. */
bool tool_srun_is_launcher(char *const *command);

/* Whether the command in a record's `job` runs srun, salloc or sbatch. */
bool tool_srun_is_in(const Meta *job);

/* Adds the names of this process's variables that are about its Slurm job or step. */
void tool_srun_list_job_variables(Words *names);

/* If this process is one of several tasks of a Slurm step and `command` is no launcher, which task
 * it is; otherwise -1. */
int tool_srun_own_task(char *const *command);

#endif
