#include "tools/debug/pdb.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libbase/variables.h"
#include "tools/launch/environment.h"
#include "tools/launch/installation.h"

static bool has_terminal(void)
{
    int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
    if (terminal < 0)
        base_remark("--pdb needs a terminal, since the rank's own input is the recorded one");
    return terminal >= 0 && close(terminal) == 0;
}

static bool is_python(const char *program)
{
    bool is_interpreter = strstr(basename(program), "python");
    if (!is_interpreter)
        base_remark("--pdb is for Python programs, and this extract is of %s", program);
    return is_interpreter;
}

static void become_rank(const SoloLaunch *launch, const char *preload)
{
    if (launch->directory && chdir(launch->directory) != 0) {
        base_remark("cannot enter %s: %s", launch->directory, strerror(errno));
        return;
    }
    if (launch->input)
        dup2(fileno(launch->input), STDIN_FILENO);
    tool_environment_apply(&(JobSpec){.command = launch->command.items,
                                      .directory = launch->directory,
                                      .variables = launch->variables.items},
                           preload);
    execvp(launch->command.items[0], launch->command.items);
    base_remark("cannot run %s: %s", launch->command.items[0], strerror(errno));
}

void debug_pdb_exec(SoloSpec spec)
{
    char *script = tool_installation_find("start_pdb.py", "tools/debug/start_pdb.py");
    char *preload = tool_installation_find_preload("solo");
    SoloLaunch launch = {0};
    if (script && preload && tool_solo_prepare(&launch, &spec) &&
        is_python(launch.command.items[0]) && has_terminal()) {
        tool_tree_add_variables(&spec.files, &launch.variables);
        tool_words_add(&launch.variables, base_variable_setting(VARIABLE_PDB, script));
        become_rank(&launch, preload);
    }
    tool_solo_free(&launch);
    free(script);
    free(preload);
}
