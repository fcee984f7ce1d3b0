#include "tools/launch/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libbase/support.h"
#include "libformat/record.h"

/* A file up to LARGEST_COPY is copied at the start and handed over itself, so it can be sought. */
enum { CHUNK = 65536, LARGEST_COPY = 256 << 20 };

static void keep(Input *input, const char *data, ssize_t size)
{
    if (input->error)
        return;
    if (base_write_all(input->copy, data, (size_t)size)) {
        format_input_sum_add(&input->sum, data, (size_t)size);
    } else {
        input->error = errno;
        base_remark("RECORDING OF STANDARD INPUT STOPPED: %s\n  The job goes on.", strerror(errno));
    }
}

static void *pump(void *argument)
{
    Input *input = argument;
    char data[CHUNK];
    for (bool open = true; open;) {
        poll(&(struct pollfd){input->source, POLLIN, 0}, 1, -1);
        ssize_t size = read(input->source, data, sizeof data);
        if (size < 0 && (errno == EAGAIN || errno == EINTR))
            continue;
        if (size <= 0)
            break;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
        keep(input, data, size);
        pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
        open = base_write_all(input->feed, data, (size_t)size);
    }
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    close(input->feed);
    input->feed = -1;
    return NULL;
}

static bool start_pump(Input *input)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    input->for_job = ends[0];
    input->feed = ends[1];
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&input->pump, NULL, pump, input);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    input->pumping = error == 0;
    errno = error;
    return input->pumping;
}

static bool is_null_device(const struct stat *about)
{
    struct stat null;
    return S_ISCHR(about->st_mode) && stat("/dev/null", &null) == 0 &&
           about->st_rdev == null.st_rdev;
}

const char *tool_input_kind(int source)
{
    struct stat about;
    if (isatty(source))
        return "terminal";
    return fstat(source, &about) != 0 || is_null_device(&about) ? "empty" : "kept";
}

/* False with errno set. */
static bool open_input(Input *input, int source, const char *path)
{
    *input = (Input){.for_job = source, .source = source, .copy = -1, .feed = -1};
    struct stat about;
    input->kind = tool_input_kind(source);
    if (strcmp(input->kind, "kept") != 0 || fstat(source, &about) != 0)
        return true;
    input->copy = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (input->copy < 0)
        return false;
    if (!S_ISREG(about.st_mode) || about.st_size > LARGEST_COPY)
        return start_pump(input);
    char data[CHUNK];
    off_t offset = lseek(source, 0, SEEK_CUR);
    for (ssize_t size; (size = pread(source, data, sizeof data, offset)) > 0; offset += size)
        keep(input, data, size);
    /* Part of a file is of no use, and has taken the room that the ranks need. */
    if (input->error && ftruncate(input->copy, 0) == 0)
        input->sum = (InputSum){0};
    return true;
}

bool tool_input_open(Input *input, int source, const char *dir)
{
    char *path = base_format(STDIN_FILE_FORMAT, dir);
    bool opened = open_input(input, source, path);
    if (!opened)
        base_remark("cannot write to %s: %s", dir, strerror(errno));
    free(path);
    return opened;
}

void tool_input_close(Input *input)
{
    if (input->pumping) {
        pthread_cancel(input->pump);
        pthread_join(input->pump, NULL);
    }
    if (input->for_job != input->source)
        close(input->for_job);
    if (input->feed >= 0)
        close(input->feed);
    if (input->copy >= 0 && close(input->copy) != 0 && !input->error)
        input->error = errno;
}
