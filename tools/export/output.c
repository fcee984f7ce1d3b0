#include "tools/export/output.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/util/text.h"
#include "tools/util/draft.h"

enum { WALK_DESCRIPTORS = 8 };

static const char *destination; /* as the user wrote it */

/* nftw passes no context. */
static struct {
    const char *const *members;
    size_t prefix;
    size_t count;
    uint64_t bytes;
} survey;

static bool cannot_write(const char *reason)
{
    base_remark("cannot write %s: %s", destination, reason);
    return false;
}

void export_output_fail(const char *reason)
{
    cannot_write(reason);
    _exit(EXIT_MPIRR);
}

static int survey_entry(const char *path, const struct stat *status, int type, struct FTW *where)
{
    survey.bytes += type == FTW_F ? (uint64_t)status->st_size : 0;
    if (where->level == 0)
        return type == FTW_DNR;
    survey.count++;
    for (const char *const *member = survey.members; *member; member++)
        if (fnmatch(*member, path + survey.prefix, FNM_PATHNAME) == 0)
            return type != FTW_F && type != FTW_D;
    return 1;
}

/* Measures what is at `path`. False if it holds anything but the kind's members. */
static bool survey_output(const OutputKind *kind, const char *path)
{
    survey.members = kind->members;
    survey.prefix = strlen(path) + 1;
    survey.count = survey.bytes = 0;
    return nftw(path, survey_entry, WALK_DESCRIPTORS, FTW_PHYS) == 0;
}

static bool has_signature(const OutputKind *kind, const char *path)
{
    char start[OUTPUT_SIGNATURE_REACH];
    FILE *in = fopen(path, "rb");
    if (!in)
        return false;
    size_t size = fread(start, 1, sizeof start, in);
    fclose(in);
    return memmem(start, size, kind->signature, strlen(kind->signature));
}

static bool is_replaceable(const OutputKind *kind, const char *path, const struct stat *status)
{
    if (kind->write_file)
        return S_ISREG(status->st_mode) && (status->st_size == 0 || has_signature(kind, path));
    if (!S_ISDIR(status->st_mode) || !survey_output(kind, path))
        return false;
    char *anchor = base_format("%s/%s", path, kind->anchor);
    bool replaceable = survey.count == 0 || has_signature(kind, anchor);
    free(anchor);
    return replaceable;
}

/* The path with links followed and without trailing slashes. The caller frees it. */
static char *resolve(const char *path)
{
    char *target = realpath(path, NULL);
    if (target)
        return target;
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    return base_format("%.*s", (int)length, path);
}

static char *beside(const char *target, const char *name)
{
    char *copy = base_format("%s", target);
    char *path = base_format("%s/%s", dirname(copy), name);
    free(copy);
    return path;
}

static bool check_target(const OutputKind *kind, const char *target)
{
    struct stat status;
    if (lstat(target, &status) == 0) {
        if (!is_replaceable(kind, target, &status)) {
            base_remark("%s exists and is not just %s by mpirr; name another with -o", destination,
                        kind->what);
            return false;
        }
        if (access(target, W_OK) != 0)
            return cannot_write(strerror(errno));
    } else if (errno != ENOENT) {
        return cannot_write(strerror(errno));
    }
    char *parent = beside(target, ".");
    bool writable = access(parent, W_OK | X_OK) == 0 || cannot_write(strerror(errno));
    free(parent);
    return writable;
}

static bool is_standard_output(const char *path)
{
    return strcmp(path, "-") == 0;
}

bool export_output_check(const OutputKind *kind, const char *path)
{
    destination = is_standard_output(path) ? "standard output" : path;
    if (is_standard_output(path))
        return kind->write_file || cannot_write("this format is a folder");
    if (kind->write_file && path[strlen(path) - 1] == '/')
        return cannot_write("this format is a file, not a folder");
    char *target = resolve(path);
    bool allowed = check_target(kind, target);
    free(target);
    return allowed;
}

static _Noreturn void run_writer(const OutputKind *kind, const char *path, const void *subject)
{
    signal(SIGXFSZ, SIG_IGN);
    if (kind->write_folder) {
        if (mkdir(path, ACCESSPERMS) != 0)
            export_output_fail(strerror(errno));
        kind->write_folder(path, subject);
    } else {
        FILE *out = fopen(path, "wb");
        if (!out)
            export_output_fail(strerror(errno));
        kind->write_file(out, subject);
        if (ferror(out) || fclose(out) != 0)
            export_output_fail(strerror(errno));
    }
    exit(0);
}

/* Blocks the signals that would end this process, and SIGCHLD. */
static void hold_signals(sigset_t *held, sigset_t *before)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigemptyset(held);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction action;
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(held, endings[i]);
    }
    signal(SIGCHLD, SIG_DFL);
    sigaddset(held, SIGCHLD);
    sigprocmask(SIG_BLOCK, held, before);
}

/* A signal that interrupts the wait is left pending, to take effect after the cleaning up. */
static bool await_writer(pid_t writer, const sigset_t *held)
{
    int status = 0;
    while (waitpid(writer, &status, WNOHANG) == 0) {
        int number = sigwaitinfo(held, NULL);
        if (number > 0 && number != SIGCHLD) {
            kill(writer, SIGKILL);
            waitpid(writer, NULL, 0);
            raise(number);
            return false;
        }
    }
    if (WIFSIGNALED(status))
        return cannot_write(strsignal(WTERMSIG(status)));
    return WEXITSTATUS(status) == 0;
}

static bool write_draft(const OutputKind *kind, const char *target, const void *subject,
                        const sigset_t *held)
{
    char *failure = base_format("cannot write %s", destination);
    char *prefix = beside(target, ".mpirr-");
    Draft draft;
    bool opened = tool_draft_open(&draft, failure, "%s", prefix);
    free(failure);
    free(prefix);
    if (!opened)
        return false;
    fflush(NULL);
    pid_t writer = fork();
    if (writer == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        run_writer(kind, draft.path, subject);
    }
    /* Something else may have taken the name while the writer ran. */
    bool written = writer < 0 ? cannot_write(strerror(errno))
                              : await_writer(writer, held) && check_target(kind, target) &&
                                    tool_draft_commit(&draft, draft.path, target, DRAFT_REPLACE);
    tool_draft_close(&draft);
    return written;
}

bool export_output_write(const OutputKind *kind, const char *path, const void *subject)
{
    if (!export_output_check(kind, path))
        return false;
    if (is_standard_output(path)) {
        kind->write_file(stdout, subject);
        return true;
    }
    sigset_t held;
    sigset_t before;
    char *target = resolve(path);
    hold_signals(&held, &before);
    bool written = write_draft(kind, target, subject, &held);
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (written && survey_output(kind, target)) {
        char *size = tool_text_size(survey.bytes);
        base_remark("wrote %s (%s)", path, size);
        free(size);
    }
    free(target);
    return written;
}
