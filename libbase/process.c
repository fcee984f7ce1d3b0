#include "libbase/process.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libbase/path.h"

/* In /proc/PID/stat, counting from the state, which follows the name. */
enum { FIELD_PARENT = 1, FIELD_THREADS = 17, FIELD_START = 19 };

ProcessFacts base_process_read(pid_t pid)
{
    char text[1024] = "/proc/self/stat";
    if (pid != PROCESS_SELF)
        snprintf(text, sizeof text, "/proc/%d/stat", pid);
    base_path_read_text(text, text, sizeof text);
    const char *open = strchr(text, '(');
    const char *close = strrchr(text, ')');
    if (!open || !close || !close[1])
        return (ProcessFacts){0};
    unsigned long long fields[FIELD_START + 1] = {0};
    char *at = strchr(close + 2, ' ');
    for (int i = 1; at && i <= FIELD_START; i++)
        fields[i] = strtoull(at, &at, 10);
    if (close[2] == 'Z' && fields[FIELD_THREADS] <= 1)
        return (ProcessFacts){0};
    ProcessFacts facts = {fields[FIELD_START], (pid_t)fields[FIELD_PARENT], ""};
    snprintf(facts.name, sizeof facts.name, "%.*s", (int)(close - open - 1), open + 1);
    return facts;
}

FILE *base_process_open(pid_t pid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return fopen(path, "re");
}

bool base_process_maps(pid_t pid, const char *name)
{
    FILE *maps = base_process_open(pid, "maps");
    if (!maps)
        return false;
    char *line = NULL;
    size_t size = 0;
    bool found = false;
    while (!found && getline(&line, &size, maps) > 0)
        found = strstr(line, name);
    free(line);
    fclose(maps);
    return found;
}

uint64_t base_process_figure(pid_t pid, const char *file_name, const char *name, int base)
{
    FILE *file = base_process_open(pid, file_name);
    uint64_t sum = 0;
    for (char line[128]; file && fgets(line, sizeof line, file);)
        if (strncmp(line, name, strlen(name)) == 0 && strchr(line, ':'))
            sum += strtoull(strchr(line, ':') + 1, NULL, base);
    if (file)
        fclose(file);
    return sum;
}

bool base_process_is_traced(pid_t pid)
{
    return base_process_figure(pid, "status", "TracerPid", 10) != 0;
}

void base_process_close_all_but(int kept)
{
    DIR *folder = opendir("/proc/self/fd");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd != dirfd(folder) && fd != kept)
            close(fd);
    }
    if (folder)
        closedir(folder);
}
