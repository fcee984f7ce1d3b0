/* Apptainer, and Singularity before it, which stand between a launcher and its ranks. They drop
 * LD_PRELOAD, and with --cleanenv all else, but set in the container whatever has their prefix. */
#include <stdlib.h>
#include <string.h>

#include "libbase/path.h"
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

static bool takes_value(const char *option)
{
    static const char *const options[] = {
        "-[BHSWo]",   "--*-caps",  "--app",      "--apply-cgroups", "--authfile",    "--bind",
        "--blkio-*",  "--cpu*",    "--[cp]wd",   "--dns",           "--docker-host", "--env",
        "--env-file", "--*mount",  "--home",     "--hostname",      "--memory*",     "--netns-path",
        "--network*", "--overlay", "--pem-path", "--pids-limit",    "--scratch",     "--security",
        "--workdir",  NULL};
    return !strchr(option, '=') && base_matches_any(option, options);
}

/* The words are: the program, its options, "exec" or "run", more options, the image. */
static char *const *find_image(char *const *container)
{
    bool has_verb = false;
    for (char *const *word = container + 1; *word; word++) {
        if (**word != '-' && has_verb)
            return word;
        has_verb |= **word != '-';
        word += word[1] && takes_value(*word);
    }
    return NULL;
}

char *tool_apptainer_image(char *const *container, const char *cwd)
{
    char *const *image = container ? find_image(container) : NULL;
    return image && !strstr(*image, "://") ? base_resolve(cwd, *image) : NULL;
}

/* The list is SOURCE[:TARGET[:OPTIONS]],... and a later bind covers an earlier. */
static void follow_binds(const char *list, const char *cwd, const char *path, char **found)
{
    char *text = base_format("%s", list ? list : "");
    for (char *rest = text, *bind; (bind = strtok_r(rest, ",", &rest));) {
        char *source = base_resolve(cwd, strsep(&bind, ":"));
        char *target = base_format("%s", bind && *bind ? strsep(&bind, ":") : source);
        for (size_t end = strlen(target); end > 1 && target[end - 1] == '/';)
            target[--end] = '\0';
        const char *below = base_path_below(path, target);
        if (below) {
            free(*found);
            *found = base_format("%s%s", source, below);
        }
        free(target);
        free(source);
    }
    free(text);
}

char *tool_apptainer_host_path(char *const *container, const char *cwd, const char *path)
{
    char *found = NULL;
    const char *const defaults[] = {"/tmp", "/var/tmp", getenv("HOME"), cwd};
    for (size_t i = 0; i < COUNT_OF(defaults) && !found; i++)
        if (defaults[i] && strlen(defaults[i]) > 1 && base_path_below(path, defaults[i]))
            found = base_format("%s", path);
    follow_binds(getenv("SINGULARITY_BIND"), cwd, path, &found);
    follow_binds(getenv("APPTAINER_BIND"), cwd, path, &found);
    char *const *image = find_image(container);
    for (char *const *word = container; image && word < image; word++) {
        if (strcmp(*word, "--bind") == 0 || strcmp(*word, "-B") == 0)
            follow_binds(word[1], cwd, path, &found);
        else if (strncmp(*word, "--bind=", strlen("--bind=")) == 0)
            follow_binds(*word + strlen("--bind="), cwd, path, &found);
    }
    return found;
}

const Launcher tool_launcher_apptainer = {
    .names = (const char *const[]){NULL},
    .export_variables = export_variables,
};
