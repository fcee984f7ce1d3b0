/* What differs between MPI launchers. Each has a file that fills in one Launcher: hydra.c for
 * MPICH's, openmpi.c and srun.c. No other file knows a launcher's options or habits.
 *
 * A command's words do not tell the launcher: "mpiexec" is the name of several, and a script may
 * hide any. Once a rank has started, its MPI's ABI tells. Until then, every launcher is served.
 */
#ifndef TOOLS_LAUNCH_LAUNCHER_H
#define TOOLS_LAUNCH_LAUNCHER_H

#include <sys/types.h>

#include "tools/util/text.h"

/* A zeroed field means that the launcher has no such need or habit. Lists end with NULL. */
typedef struct {
    const char *abi;          /* of the MPI that it comes with, as a record's key "abi" has it */
    const char *const *names; /* what its program's name begins with */

    /* Changes this process's environment so that the variables `names` reach other hosts. */
    void (*export_variables)(char *const *command, const Words *names);
    /* Whether this word of a command may give standard input to other ranks than rank 0. */
    bool (*shares_input)(const char *word);

    /* The options that keep a job on this host: once, and before each program's "-n". */
    char *const *local_options, *const *local_program_options;

    /* What a job leaves behind if it is killed, as shell patterns: the names of files that its
     * processes map, and the paths below the temporary folder that are named after the launcher,
     * with "#" for its pid. */
    const char *const *segments, *const *session_folders;

    bool may_hang_after_crash; /* it may never exit, though every rank has died */
    bool needs_no_cleanup;     /* SIGKILL leaves nothing of it behind */
} Launcher;

extern const Launcher tool_launcher_hydra, tool_launcher_openmpi, tool_launcher_srun;

/* The launcher that comes with the MPI of that ABI. Hydra for an unknown one. */
const Launcher *tool_launcher_for_abi(const char *abi);

/* Whether a path or name may be that of an MPI's own launcher, as opposed to a batch system's. */
bool tool_launcher_is_mpiexec(const char *program);

/* These ask every launcher that the command might be or run. */
bool tool_launcher_may_hang_after_crash(const char *program);
bool tool_launcher_shares_input(const char *word);
bool tool_launcher_owns_segment(const char *name);
void tool_launcher_add_session_folders(const char *temporary, pid_t pid, Words *paths);
void tool_launcher_export_variables(char *const *command, const Words *names);

#endif
