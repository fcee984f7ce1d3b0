/* Keeps the preload and its variables when srun is told to pass on only some of the environment.
 *
 * That is said by `--export`, or by SLURM_EXPORT_ENV, which `sbatch --export=NONE` sets. A script
 * may hide either from the mpirr command, but srun itself has the preload. So the list is made
 * longer here, before srun reads it. It has names only, since anyone can read a command line.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libbase/support.h"
#include "libbase/variables.h"

static bool has_item(const char *list, const char *name)
{
    size_t length = strlen(name);
    for (const char *item = list;; item++) {
        if (strncasecmp(item, name, length) == 0 && strchr(",=", item[length]))
            return true;
        if (!(item = strchr(item, ',')))
            return false;
    }
}

static void add_item(char **list, const char *entry)
{
    char *longer = base_format("%s,%.*s", *list, (int)strcspn(entry, "="), entry);
    free(*list);
    *list = longer;
}

/* Ours is the first in LD_PRELOAD, and the others would not have got through. */
static char *lengthen(const char *prefix, const char *list)
{
    if (has_item(list, "ALL"))
        return base_format("%s%s", prefix, list);
    char *preload = base_format("%s", getenv("LD_PRELOAD"));
    if (!has_item(list, "LD_PRELOAD"))
        preload[strcspn(preload, ": ")] = '\0';
    setenv("LD_PRELOAD", preload, true);
    bool is_empty = has_item(list, "NONE") || has_item(list, "NIL") || !*list;
    char *longer =
        base_format("%sLD_PRELOAD%s%s", prefix, is_empty ? "" : ",", is_empty ? "" : list);
    if (!strchr(preload, '/'))
        add_item(&longer, "LD_LIBRARY_PATH");
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, VARIABLE_PREFIX, strlen(VARIABLE_PREFIX)) == 0 ||
            has_item(*entry, "ASAN_OPTIONS"))
            add_item(&longer, *entry);
    free(preload);
    return longer;
}

/* Options end at the program's name. Only one without "=" can have the next word as its value, so
 * the name is a word that follows no such option, or one that can be run. */
static bool is_program(char *const *word)
{
    const char *before = word[-1];
    bool may_be_value = *before == '-' && !strchr(before, '=') && (before[1] == '-' || !before[2]);
    return **word != '-' &&
           (!may_be_value || (strchr(*word, '/') && access(*word, X_OK) == 0 &&
                              strcmp(before, "-D") != 0 && strcmp(before, "--chdir") != 0));
}

static __attribute__((constructor)) void keep_variables(int count, char **words)
{
    static const char option[] = "--export=";
    if (count < 1 || strcmp(program_invocation_short_name, "srun") != 0 ||
        !base_variable(VARIABLE_DIR) || !getenv("LD_PRELOAD"))
        return;
    for (char **word = words + 1; *word && !is_program(word); word++) {
        if (strncmp(*word, option, strlen(option)) == 0)
            *word = lengthen(option, *word + strlen(option));
        else if (strcmp(word[-1], "--export") == 0)
            *word = lengthen("", *word);
    }
    static const char *const names[] = {"SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = getenv(names[i]);
        char *list = value ? lengthen("", value) : NULL;
        if (list)
            setenv(names[i], list, true);
        free(list);
    }
}
