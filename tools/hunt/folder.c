#include "tools/hunt/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "libbase/support.h"
#include "tools/util/text.h"

/* Enough to reach past the backtrace that Open MPI prints after a failed assertion. */
enum { SHOWN_BYTES = 6000, SHOWN_LINES = 40 };

int hunt_folder_open(const char *dir, const char *name, int flags)
{
    char *path = base_format("%s/%s", dir, name);
    int fd = open(path, flags | O_CLOEXEC, 0600);
    if (fd < 0 && flags & O_CREAT)
        base_fatal("cannot create %s: %s", path, strerror(errno));
    free(path);
    return fd;
}

int hunt_folder_create(const char *dir, const char *name)
{
    return hunt_folder_open(dir, name, O_WRONLY | O_CREAT | O_APPEND);
}

bool hunt_folder_has(char *path)
{
    bool found = access(path, F_OK) == 0;
    free(path);
    return found;
}

void hunt_folder_copy(const char *from, const char *to, const char *name)
{
    int source = hunt_folder_open(from, name, O_RDONLY);
    if (source < 0)
        return;
    int copy = hunt_folder_create(to, name);
    char data[BUFSIZ];
    for (ssize_t size; (size = read(source, data, sizeof data)) != 0;)
        if (size < 0 ? errno != EINTR : !base_write_all(copy, data, (size_t)size))
            base_fatal("cannot copy %s/%s: %s", from, name, strerror(errno));
    close(copy);
    close(source);
}

void hunt_folder_print_end(const char *dir, const char *name, const char *what)
{
    int fd = hunt_folder_open(dir, name, O_RDONLY);
    if (fd < 0)
        return;
    char data[SHOWN_BYTES + 1] = "";
    off_t size = lseek(fd, 0, SEEK_END);
    off_t shown = MIN(size, SHOWN_BYTES);
    if (shown > 0 && !base_read_at(fd, data, (size_t)shown, size - shown))
        data[0] = '\0';
    close(fd);

    Words lines = {0};
    for (char *rest = data, *line; (line = strtok_r(rest, "\n", &rest));)
        tool_words_add(&lines, base_format("%s", line));
    size_t first = lines.count > SHOWN_LINES ? lines.count - SHOWN_LINES : 0;
    if (lines.count)
        base_remark("%s%s:", first || shown < size ? "the end of " : "", what);
    for (size_t i = first; i < lines.count; i++) {
        fputs("  ", stderr);
        tool_text_print(stderr, lines.items[i]);
        fputc('\n', stderr);
    }
    tool_words_free(&lines);
}

bool hunt_folder_move(const char *from, const char *to)
{
    struct dirent **entries = NULL;
    int count = scandir(from, &entries, NULL, NULL);
    int error = count < 0 ? errno : 0;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char *source = base_format("%s/%s", from, name);
        char *target = base_format("%s/%s", to, name);
        if (!error && name[0] != '.' && rename(source, target) != 0)
            error = errno;
        free(source);
        free(target);
        free(entries[i]);
    }
    free(entries);
    if (error)
        base_remark("cannot move the files of %s into %s: %s", from, to, strerror(error));
    return !error;
}
