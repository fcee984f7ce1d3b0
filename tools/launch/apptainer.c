/* Apptainer, and Singularity before it, which stand between a launcher and its ranks. They drop
 * LD_PRELOAD, and with --cleanenv all else, but set in the container whatever has their prefix. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libbase/support.h"
#include "tools/launch/launcher.h"
#include "tools/util/process.h"
#include "tools/util/text.h"

static const struct {
    const char *program, *prefix;
} runners[] = {{"apptainer", "APPTAINERENV_"}, {"singularity", "SINGULARITYENV_"}};

static bool may_run(char *const *command, const char *program)
{
    return tool_words_mention(command, program) || tool_process_is_on_path(program);
}

/* The container has libraries of its own. Apptainer takes both prefixes, and remarks on the old. */
static void export_variables(char *const *command, const Words *names)
{
    size_t chosen = 0;
    while (chosen < COUNT_OF(runners) && !may_run(command, runners[chosen].program))
        chosen++;
    for (size_t i = 0; chosen < COUNT_OF(runners) && i < names->count; i++) {
        const char *value = getenv(names->items[i]);
        if (!value)
            continue;
        char *name = base_format("%s%s", runners[chosen].prefix, names->items[i]);
        if (strcmp(names->items[i], "LD_PRELOAD") == 0) {
            const char *own = getenv(name);
            char *list = base_format("%.*s%s%s", (int)strcspn(value, ":"), value, own ? ":" : "",
                                     own ? own : "");
            setenv(name, list, true);
            free(list);
        } else if (!strstr(name, "PATH")) {
            setenv(name, value, true);
        }
        free(name);
    }
}

/* After a ":" come other ranks' words. */
char *const *tool_apptainer_find(char *const *command)
{
    char *const *first = NULL;
    for (char *const *word = command; word && *word; word++) {
        if (strcmp(*word, ":") == 0)
            return NULL;
        for (size_t i = 0; i < COUNT_OF(runners) && !first; i++)
            first = word[1] && strcmp(basename(*word), runners[i].program) == 0 ? word : NULL;
    }
    return first;
}

char *tool_apptainer_image(char *const *container, const char *cwd)
{
    for (char *const *word = container; *word && !strstr(*word, "://"); word++) {
        char *path = **word == '/' ? base_format("%s", *word) : base_format("%s/%s", cwd, *word);
        char *mark = base_format("%s/.singularity.d", path);
        bool is_image = base_matches_any(*word, (const char *const[]){"*.sif", NULL}) ||
                        access(mark, F_OK) == 0;
        free(mark);
        if (is_image)
            return path;
        free(path);
    }
    return NULL;
}

const Launcher tool_launcher_apptainer = {
    .names = (const char *const[]){NULL},
    .export_variables = export_variables,
};
