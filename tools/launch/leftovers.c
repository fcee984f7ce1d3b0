#include "tools/launch/leftovers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libbase/process.h"
#include "libbase/support.h"
#include "tools/launch/launcher.h"
#include "tools/util/folder.h"
#include "tools/util/process.h"

static void add_once(Words *paths, const char *path)
{
    for (size_t i = 0; i < paths->count; i++)
        if (strcmp(paths->items[i], path) == 0)
            return;
    tool_words_add(paths, base_format("%s", path));
}

static void note_segments(pid_t pid, Words *paths)
{
    FILE *maps = base_process_open(pid, "maps");
    char *line = NULL;
    for (size_t room = 0; maps && getline(&line, &room, maps) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        const char *path = strchr(line, '/');
        if (path && strncmp(path, "/dev/shm/", strlen("/dev/shm/")) == 0 &&
            tool_launcher_owns_segment(basename(path)))
            add_once(paths, path);
    }
    free(line);
    if (maps)
        fclose(maps);
}

static void note_process(pid_t pid, void *paths)
{
    note_segments(pid, paths);
    Words folders = {0};
    tool_launcher_add_session_folders(tool_folder_temporary(), pid, &folders);
    for (size_t i = 0; i < folders.count; i++)
        add_once(paths, folders.items[i]);
    tool_words_free(&folders);
}

void tool_leftovers_note(Words *paths)
{
    tool_process_visit_descendants(note_process, paths);
}

void tool_leftovers_remove(Words *paths)
{
    for (size_t i = 0; i < paths->count; i++) {
        struct stat about;
        if (lstat(paths->items[i], &about) == 0 && about.st_uid == geteuid())
            tool_folder_remove(paths->items[i]);
    }
    tool_words_free(paths);
}
