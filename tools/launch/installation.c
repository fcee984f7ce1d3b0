#include "tools/launch/installation.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "libbase/support.h"

/* The way from $bindir to $libdir/mpirr, so that an installation may be moved. */
static char *installed_path(const char *bin, const char *file)
{
    const char *from = BINDIR "/";
    const char *to = PKGLIBDIR "/";
    size_t shared = 0;
    for (size_t i = 0; from[i] && from[i] == to[i]; i++)
        if (from[i] == '/')
            shared = i + 1;
    char *path = base_format("%s/", bin);
    for (const char *at = from + shared; *at; at++) {
        if (*at == '/' && at[-1] != '/') {
            char *parent = base_format("%s../", path);
            free(path);
            path = parent;
        }
    }
    char *whole = base_format("%s%s%s", path, to + shared, file);
    free(path);
    return whole;
}

char *tool_installation_find(const char *installed, const char *built)
{
    char *bin = realpath("/proc/self/exe", NULL);
    if (!bin)
        base_fatal("cannot find mpirr's own file: %s", strerror(errno));
    *strrchr(bin, '/') = '\0';
    char *places[] = {base_format("%s/../%s", bin, built), installed_path(bin, installed),
                      base_format("%s/%s", PKGLIBDIR, installed)};
    char *found = NULL;
    for (size_t i = 0; i < COUNT_OF(places) && !found; i++)
        found = realpath(places[i], NULL);
    if (!found)
        base_remark("%s is missing; install mpirr again", places[1]);
    for (size_t i = 0; i < COUNT_OF(places); i++)
        free(places[i]);
    free(bin);
    return found;
}

char *tool_installation_find_preload(const char *side)
{
    char *built = base_format("lib%s/lib%s.so", strcmp(side, "solo") == 0 ? "replay" : side, side);
    char *path = tool_installation_find(basename(built), built);
    free(built);
    if (path && strchr(path, ':')) {
        base_remark("%s cannot be preloaded, because its path has a colon in it", path);
        free(path);
        return NULL;
    }
    return path;
}
