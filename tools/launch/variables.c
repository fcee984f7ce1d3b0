#include "tools/launch/variables.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libbase/support.h"
#include "libbase/variables.h"

static bool has_folder(const char *list, const char *folder)
{
    char *whole = base_format(":%s:", list);
    char *part = base_format(":%s:", folder);
    bool found = strstr(whole, part);
    free(part);
    free(whole);
    return found;
}

/* Today's folders come last, for a machine that lacks the recorded ones. */
static char *merge(const char *recorded, const char *now)
{
    Text list;
    FILE *out = tool_text_open(&list);
    fputs(recorded, out);
    char *folders = base_format("%s", now);
    for (char *rest = folders, *folder; (folder = strtok_r(rest, ":", &rest));)
        if (!has_folder(recorded, folder))
            fprintf(out, "%s%s", *recorded ? ":" : "", folder);
    free(folders);
    return tool_text_close(&list);
}

static void restore_search_path(Words *variables, const char *name, const char *recorded)
{
    const char *now = getenv(name);
    if (now && strcmp(now, recorded) == 0)
        return;
    bool is_list = strcmp(name, "PYTHONHOME") != 0 && strcmp(name, "PYTHONUSERBASE") != 0;
    char *value = merge(recorded, now && is_list ? now : "");
    if (is_list || access(recorded, X_OK) == 0)
        tool_words_add(variables, base_format("%s=%s", name, value));
    free(value);
}

void tool_variables_restore(Words *variables, const Meta *meta, bool no_env)
{
    if (no_env) {
        tool_words_add(variables, base_variable_setting(VARIABLE_REAL_ENV, "*"));
        return;
    }
    for (const char *entry = NULL; (entry = format_meta_next(meta, "search_env", entry));) {
        const char *equals = strchr(entry, '=');
        char *name = base_format("%.*s", (int)strcspn(entry, "="), entry);
        if (equals)
            restore_search_path(variables, name, equals + 1);
        free(name);
    }
    tool_words_add_meta(variables, meta, "kept_env");
}
