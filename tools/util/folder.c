#include "tools/util/folder.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "libbase/support.h"

enum { OPEN_FOLDERS = 8 };

char *tool_folder_make_numbered(const char *parent)
{
    unsigned long highest = 0;
    DIR *here = opendir(parent ? parent : ".");
    for (const struct dirent *entry; here && (entry = readdir(here));) {
        if (strncmp(entry->d_name, "mpirr-", strlen("mpirr-")) != 0)
            continue;
        char *end;
        unsigned long number = strtoul(entry->d_name + strlen("mpirr-"), &end, 10);
        if (!*end && number > highest && number < INT32_MAX)
            highest = number;
    }
    if (here)
        closedir(here);
    for (;;) {
        const char *slash = parent && *parent && parent[strlen(parent) - 1] != '/' ? "/" : "";
        char *name = base_format("%s%smpirr-%lu", parent ? parent : "", slash, ++highest);
        if (base_make_private_folder(name))
            return name;
        if (errno != EEXIST) {
            base_remark("cannot create %s: %s; name another folder with -o", name, strerror(errno));
            free(name);
            return NULL;
        }
        free(name);
    }
}

static int is_content(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

bool tool_folder_is_empty(const char *path)
{
    DIR *folder = opendir(path);
    bool empty = folder;
    for (const struct dirent *entry; empty && (entry = readdir(folder));)
        empty = !is_content(entry);
    if (folder)
        closedir(folder);
    return empty;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

void tool_folder_remove(const char *path)
{
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

const char *tool_folder_temporary(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder == '/' ? folder : "/tmp";
}
