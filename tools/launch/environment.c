#include "tools/launch/environment.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libbase/support.h"
#include "tools/util/text.h"

static void prepend(const char *name, const char *value, char separator)
{
    const char *rest = getenv(name);
    char *joined =
        rest && *rest ? base_format("%s%c%s", value, separator, rest) : base_format("%s", value);
    setenv(name, joined, 1);
    free(joined);
}

/* Ours comes first, and replaces any other of mpirr's. The loader splits this list at spaces but
 * not its search path, so a folder with a space in it goes there. */
static void set_preload(const char *path, Words *passed)
{
    const char *name = basename(path);
    Text list;
    FILE *out = tool_text_open(&list);
    fputs(strchr(path, ' ') ? name : path, out);
    char *others = base_format("%s", getenv("LD_PRELOAD") ? getenv("LD_PRELOAD") : "");
    for (char *rest = others, *entry; (entry = strtok_r(rest, ": ", &rest));)
        if (strcmp(basename(entry), "librecord.so") != 0 &&
            strcmp(basename(entry), "libreplay.so") != 0 &&
            strcmp(basename(entry), "libsolo.so") != 0)
            fprintf(out, ":%s", entry);
    setenv("LD_PRELOAD", tool_text_close(&list), 1);
    tool_words_add(passed, base_format("LD_PRELOAD"));
    free(list.data);
    free(others);

    if (strchr(path, ' ')) {
        char *folder = base_format("%.*s", (int)(name - 1 - path), path);
        prepend("LD_LIBRARY_PATH", folder, ':');
        tool_words_add(passed, base_format("LD_LIBRARY_PATH"));
        free(folder);
    }
    /* A program built with AddressSanitizer otherwise refuses to start under any preload. */
    prepend("ASAN_OPTIONS", "verify_asan_link_order=0", ':');
    tool_words_add(passed, base_format("ASAN_OPTIONS"));
}

static bool mentions(char *const *command, const char *text)
{
    for (; *command; command++)
        if (strstr(*command, text))
            return true;
    return false;
}

/* MPICH's launcher and srun pass on the whole environment; Open MPI's passes only what it is told
 * to. Version 4 has two lists: the public one cannot be used together with -x, and the internal
 * one cannot be used together with the public one. Version 5 asks PMIx. */
static void pass_to_other_hosts(char *const *command, const Words *names)
{
    const char *list = getenv("OMPI_MCA_mca_base_env_list") ? "OMPI_MCA_mca_base_env_list"
                                                            : "OMPI_MCA_mca_base_env_list_internal";
    const char *delimiter = getenv("OMPI_MCA_mca_base_env_list_delimiter");
    bool listed_by_user = mentions(command, "mca_base_env_list");
    setenv("PMIX_MCA_pmdl_ompi_include_envars", "OMPI_*,OPAL_*", 0);
    for (size_t i = 0; i < names->count; i++) {
        if (!listed_by_user)
            prepend(list, names->items[i], delimiter && *delimiter ? *delimiter : ';');
        prepend("PMIX_MCA_pmdl_ompi_include_envars", names->items[i], ',');
    }
}

void tool_environment_apply(const JobSpec *spec, const char *preload)
{
    for (char *const *variable = spec->variables; variable && *variable; variable++) {
        if (strchr(*variable, '='))
            putenv(*variable);
        else
            unsetenv(*variable);
    }
    if (spec->directory && *spec->directory == '/')
        setenv("PWD", spec->directory, 1);

    Words passed = {0};
    for (char **entry = environ; *entry; entry++) {
        bool wanted = strncmp(*entry, "MPIRR_", strlen("MPIRR_")) == 0;
        for (char *const *variable = spec->variables; variable && *variable; variable++)
            wanted |= *variable == *entry && strncmp(*entry, "OMPI_", strlen("OMPI_")) != 0;
        if (wanted)
            tool_words_add(&passed, base_format("%.*s", (int)strcspn(*entry, "="), *entry));
    }
    if (preload)
        set_preload(preload, &passed);
    pass_to_other_hosts(spec->command, &passed);
    tool_words_free(&passed);
}
