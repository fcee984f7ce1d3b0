/* A replay's side of libshim/files: it keeps nothing, and sees to it that there is a private tree.
 */
#include "libshim/files/files.h"

#include <stdlib.h>
#include <string.h>

#include "libbase/process.h"
#include "libcontrol/tree_make.h"
#include "libshim/core/process.h"
#include "libshim/files/start.h"
#include "libshim/files/state.h"

static bool is_launcher(const ProcessFacts *process)
{
    static const char *const names[] = {
        "hydra_pmi_proxy", "mpiexec*", "mpirun*",    "orte*", "prte*",
        "slurmstepd*",     "pals*",    "flux-shell", "srun",  NULL};
    return base_matches_any(process->name, names);
}

/* If only the ranks have been given the preload, each comes here. They meet in the tree of the
 * process that has started them. */
static pid_t find_owner(void)
{
    pid_t self = (pid_t)KERNEL(getpid, 0);
    ProcessFacts process = base_process_read(self);
    if (shim_process_launchers_rank() < 0 || is_launcher(&process))
        return self;
    for (pid_t pid; (pid = process.parent) > 0;) {
        process = base_process_read(pid);
        if (is_launcher(&process))
            return pid;
    }
    return self;
}

void shim_side_files_start(void)
{
    if (shim_files_are_private() || base_variable_flag(VARIABLE_IN_PLACE, false))
        return;
    const char *record = base_variable(VARIABLE_DIR) ? shim_process_record_dir() : NULL;
    TreeSpec spec = {.owner = find_owner(),
                     .number = (unsigned)base_key_of_text(0, record ? record : "") % 1000,
                     .home = shim_files.start_dir,
                     .outputs = shim_process_path(VARIABLE_OUTPUTS),
                     .record = record};
    if (!control_tree_make(&shim_files.tree, &spec))
        _exit(EXIT_MPIRR);
    control_tree_print_problems(&shim_files.tree);
}

void shim_side_files_unseen(void)
{
    if (shim_files_are_private())
        shim_files_report("part of libc cannot be patched, as under a debugger's breakpoint, so "
                          "some reads may get today's files");
}

void shim_side_file_passed(const Place *place)
{
    (void)place;
}

void shim_side_file_before(FileCall *call)
{
    (void)call;
}

void shim_side_file_after(FileCall *call)
{
    (void)call;
}
