#include "tools/launch/launcher.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "libbase/support.h"
#include "libbase/variables.h"

static const Launcher *const launchers[] = {&tool_launcher_hydra, &tool_launcher_openmpi,
                                            &tool_launcher_srun, &tool_launcher_apptainer};

const Launcher *tool_launcher_for_abi(const char *abi)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (launchers[i]->abi && strcmp(launchers[i]->abi, abi) == 0)
            return launchers[i];
    return &tool_launcher_hydra;
}

static bool may_be(const Launcher *launcher, const char *program)
{
    for (const char *const *name = launcher->names; *name; name++)
        if (strncmp(basename(program), *name, strlen(*name)) == 0)
            return true;
    return false;
}

bool tool_launcher_is_mpiexec(const char *program)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (launchers[i]->abi && may_be(launchers[i], program))
            return true;
    return false;
}

bool tool_launcher_has_mpiexec(char *const *words)
{
    while (*words && !tool_launcher_is_mpiexec(*words))
        words++;
    return *words;
}

bool tool_launcher_may_hang_after_crash(const char *program)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (launchers[i]->may_hang_after_crash && may_be(launchers[i], program))
            return true;
    return false;
}

bool tool_launcher_must_end_itself(const char *program)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (launchers[i]->must_end_itself && may_be(launchers[i], program))
            return true;
    return false;
}

/* A word may be a command for a shell. */
bool tool_launcher_names_hosts(char *const *command)
{
    bool names = false;
    for (; *command && !names; command++) {
        char *text = base_format("%s", *command);
        for (char *rest = text, *word; (word = strtok_r(rest, " \t\n=;&|(", &rest));)
            for (size_t i = 0; i < COUNT_OF(launchers); i++)
                for (const char *const *it = launchers[i]->host_words; it && *it; it++)
                    names |= strcmp(basename(word), *it) == 0;
        free(text);
    }
    return names;
}

bool tool_launcher_is_given_hosts(void)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        for (const char *const *name = launchers[i]->host_variables; name && *name; name++)
            if (getenv(*name))
                return true;
    return false;
}

const char *tool_launcher_interface(char *const *command)
{
    const char *name = base_variable(VARIABLE_INTERFACE);
    if (tool_srun_is_launcher(command))
        return name;
    for (size_t i = 0; i < COUNT_OF(launchers) && !name; i++)
        name = launchers[i]->interface_variable ? getenv(launchers[i]->interface_variable) : NULL;
    return name;
}

bool tool_launcher_shares_input(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (launchers[i]->shares_input && launchers[i]->shares_input(word))
            return true;
    return false;
}

bool tool_launcher_owns_segment(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (launchers[i]->segments && base_matches_any(name, launchers[i]->segments))
            return true;
    return false;
}

static void add_matches(const char *temporary, const char *pattern, pid_t pid, Words *paths)
{
    const char *mark = strchr(pattern, '#');
    char *full =
        base_format("%s/%.*s%d%s", temporary, (int)(mark - pattern), pattern, pid, mark + 1);
    glob_t found = {0};
    if (glob(full, 0, NULL, &found) == 0)
        tool_words_extend(paths, found.gl_pathv);
    globfree(&found);
    free(full);
}

void tool_launcher_add_session_folders(const char *temporary, pid_t pid, Words *paths)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        for (const char *const *it = launchers[i]->session_folders; it && *it; it++)
            add_matches(temporary, *it, pid, paths);
}

void tool_launcher_export_variables(char *const *command, const Words *names)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (launchers[i]->export_variables)
            launchers[i]->export_variables(command, names);
}
