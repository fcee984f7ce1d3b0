#include "tools/util/draft.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libbase/process.h"
#include "tools/util/folder.h"
#include "tools/util/text.h"

enum { REMOVAL_TRIES = 50, REMOVAL_MICROSECONDS = 100000 };

static int lock_folder(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) == 0)
        return fd;
    close(fd);
    return -1;
}

/* The processes of a job may still be writing in the folder while they are being killed. */
static _Noreturn void await_death(const char *folder, pid_t owner)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "mpirr-janitor");
    prctl(PR_SET_PDEATHSIG, SIGHUP);
    base_process_close_all_but(-1);
    while (getppid() == owner)
        sigwaitinfo(&all, NULL);
    for (int i = 0; i < REMOVAL_TRIES && access(folder, F_OK) == 0; i++) {
        usleep(i ? REMOVAL_MICROSECONDS : 0);
        tool_folder_remove(folder);
    }
    _exit(0);
}

static pid_t start_janitor(const char *folder)
{
    pid_t owner = getpid();
    pid_t janitor = fork();
    if (janitor == 0)
        await_death(folder, owner);
    return janitor;
}

/* Takes over `folder`, a template for mkdtemp. */
static bool create(Draft *draft, char *folder, const char *failure, const char *advice)
{
    if (!mkdtemp(folder)) {
        base_remark("%s: %s%s", failure, strerror(errno), advice);
        free(folder);
        return false;
    }
    *draft = (Draft){folder, base_format("%s/new", folder), base_format("%s", failure),
                     lock_folder(folder), start_janitor(folder)};
    return true;
}

bool tool_draft_open(Draft *draft, const char *failure, const char *prefix, ...)
{
    Text folder;
    va_list arguments;
    va_start(arguments, prefix);
    vfprintf(tool_text_open(&folder), prefix, arguments);
    va_end(arguments);
    fputs("XXXXXX", folder.out);
    return create(draft, tool_text_close(&folder), failure, "");
}

bool tool_draft_open_beside(Draft *draft, const char *target, const char *prefix)
{
    char *failure = base_format("cannot write %s", target);
    char *folder = base_format("%.*s.", (int)(basename(target) - target), target);
    tool_draft_sweep(folder, prefix, tool_folder_remove);
    bool opened = tool_draft_open(draft, failure, "%s/%s", folder, prefix);
    free(folder);
    free(failure);
    return opened;
}

bool tool_draft_open_temporary(Draft *draft, const char *name)
{
    const char *dir = tool_folder_temporary();
    char *failure = base_format("cannot create a folder in %s", dir);
    bool opened =
        create(draft, base_format("%s/mpirr-%s-XXXXXX", dir, name), failure, "; set TMPDIR");
    free(failure);
    return opened;
}

bool tool_draft_fail(const Draft *draft)
{
    base_remark("%s: %s", draft->failure, strerror(errno));
    return false;
}

static bool refuse(const char *target)
{
    base_remark("%s exists already, and is never replaced; choose another name with -o", target);
    return false;
}

bool tool_draft_check_free(const char *target)
{
    return lstat(target, &(struct stat){0}) != 0 || refuse(target);
}

/* A folder cannot be renamed over a full one, so the old one steps aside into the draft. */
static bool replace(const Draft *draft, const char *source, const char *target, bool is_folder)
{
    char *old = base_format("%s/old", draft->folder);
    bool moved = is_folder && rename(target, old) == 0;
    bool placed = rename(source, target) == 0 || tool_draft_fail(draft);
    if (moved && !placed)
        rename(old, target);
    free(old);
    return placed;
}

static bool place_unless_taken(const char *source, const char *target, bool is_folder)
{
    if (is_folder)
        return rename(source, target) == 0 || errno == ENOTEMPTY;
    return link(source, target) == 0 || errno == EEXIST;
}

/* Creates the target empty, since renaming alone would replace whatever has come there. */
static bool claim(const char *target, bool is_folder)
{
    if (is_folder)
        return mkdir(target, 0700) == 0;
    int fd = open(target, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 && close(fd) == 0;
}

bool tool_draft_commit(const Draft *draft, const char *source, const char *target, DraftMode mode)
{
    struct stat about;
    if (lstat(source, &about) != 0)
        return tool_draft_fail(draft);
    bool is_folder = S_ISDIR(about.st_mode);
    if (mode == DRAFT_REPLACE)
        return replace(draft, source, target, is_folder);
    if (mode == DRAFT_YIELD)
        return place_unless_taken(source, target, is_folder) || tool_draft_fail(draft);
    if (claim(target, is_folder) && rename(source, target) == 0)
        return true;
    return errno == EEXIST ? refuse(target) : tool_draft_fail(draft);
}

void tool_draft_close(Draft *draft)
{
    tool_folder_remove(draft->folder);
    if (draft->janitor > 0 && kill(draft->janitor, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(draft->janitor, NULL, 0));
    if (draft->lock >= 0)
        close(draft->lock);
    free(draft->folder);
    free(draft->path);
    free(draft->failure);
}

void tool_draft_sweep(const char *dir, const char *prefix, void (*discard)(const char *path))
{
    DIR *folder = opendir(dir);
    for (const struct dirent *file; folder && (file = readdir(folder));) {
        if (strncmp(file->d_name, prefix, strlen(prefix)) != 0)
            continue;
        char *path = base_format("%s/%s", dir, file->d_name);
        int lock = lock_folder(path);
        if (lock >= 0) {
            discard(path);
            close(lock);
        }
        free(path);
    }
    if (folder)
        closedir(folder);
}
