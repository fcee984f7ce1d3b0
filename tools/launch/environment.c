#include "tools/launch/environment.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libbase/support.h"
#include "libbase/variables.h"
#include "tools/launch/launcher.h"
#include "tools/launch/setenv.h"
#include "tools/util/unpack.h"

/* Ours comes first, and replaces any other of mpirr's. The loader splits this list at spaces but
 * not its search path, so a folder with a space in it goes there. */
static void set_preload(const char *path, bool has_taps, Words *passed)
{
    const char *name = basename(path);
    Text list;
    FILE *out = tool_text_open(&list);
    fputs(strchr(path, ' ') ? name : path, out);
    if (has_taps)
        fprintf(out, ":%.*slibtaps.so", strchr(path, ' ') ? 0 : (int)(name - path), path);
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
        tool_setenv_prepend("LD_LIBRARY_PATH", folder, ':');
        tool_words_add(passed, base_format("LD_LIBRARY_PATH"));
        free(folder);
    }
    /* A program built with AddressSanitizer otherwise refuses to start under any preload. */
    tool_setenv_prepend("ASAN_OPTIONS", "verify_asan_link_order=0", ':');
    tool_words_add(passed, base_format("ASAN_OPTIONS"));
}

/* The loader opens these before the preload can lead it into the private tree. */
static void add_packed_libraries(Words *passed)
{
    char *folder = base_format("%s/lib", tool_pack_software());
    tool_setenv_prepend("LD_LIBRARY_PATH", folder, ':');
    tool_words_add(passed, base_format("LD_LIBRARY_PATH"));
    free(folder);
}

void tool_environment_apply(const JobSpec *spec, const char *preload)
{
    for (char *const *variable = spec->variables; variable && *variable; variable++) {
        if (strchr(*variable, '='))
            putenv(*variable);
        else
            unsetenv(*variable);
    }
    if (spec->tree)
        setenv(base_variable_names[VARIABLE_TREE], spec->tree->root, 1);
    if (spec->directory && *spec->directory == '/')
        setenv("PWD", spec->directory, 1);

    Words passed = {0};
    for (char **entry = environ; *entry; entry++) {
        bool wanted = strncmp(*entry, VARIABLE_PREFIX, strlen(VARIABLE_PREFIX)) == 0;
        for (char *const *variable = spec->variables; variable && *variable; variable++)
            wanted |= *variable == *entry;
        if (wanted)
            tool_words_add(&passed, base_format("%.*s", (int)strcspn(*entry, "="), *entry));
    }
    if (preload && tool_pack_software())
        add_packed_libraries(&passed);
    if (preload)
        set_preload(preload, spec->has_taps, &passed);
    tool_launcher_export_variables(spec->command, &passed);
    tool_words_free(&passed);
}
