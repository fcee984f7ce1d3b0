#include "librecord/failure.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "libbase/kernel.h"
#include "libbase/now.h"
#include "librecord/state.h"
#include "libshim/core/stack.h"
#include "libshim/core/state.h"

/* Nanoseconds. A rank on another host may have its file where this one cannot see it. */
static const uint64_t START_SKEW = 5000000000, NAP = 1000000;

static uint64_t start_time;

void record_failure_open(void)
{
    start_time = base_now(CLOCK_MONOTONIC);
}

static void nap(void)
{
    KERNEL(nanosleep, &(struct timespec){.tv_nsec = (long)NAP}, NULL);
}

/* Reads a word of the file of `rank` that lies beside this rank's file `own`. */
static bool read_word(const char *own, const char *format, int rank, size_t offset, uint64_t *word)
{
    char dir[PATH_MAX];
    char path[PATH_MAX + 32];
    snprintf(dir, sizeof dir, "%.*s", (int)(strrchr(own, '/') - own), own);
    snprintf(path, sizeof path, format, dir, rank);
    long fd = KERNEL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    bool has_read = KERNEL(pread64, fd, word, sizeof *word, offset) == sizeof *word;
    KERNEL(close, fd);
    return has_read;
}

/* The tail is made before the file's first block, and is gone once the rank has closed its file. */
static bool has_begun(int rank)
{
    const Writer *writer = &recorder.writer;
    uint64_t word = 0;
    return read_word(writer->path, RANK_FILE_FORMAT, rank, 0, &word) &&
           (!read_word(writer->tail_path, TAIL_FILE_FORMAT, rank, offsetof(Tail, status.calls),
                       &word) ||
            word > 0);
}

static void await_files(void *size)
{
    for (int rank = 0; rank < *(int *)size && base_now(CLOCK_MONOTONIC) < start_time + START_SKEW;)
        if (has_begun(rank))
            rank++;
        else
            nap();
}

void record_failure_await_files(int size)
{
    shim_stack_run(await_files, &size);
}

void record_failure_yield_to_cause(void)
{
    uint64_t end = base_now(CLOCK_MONOTONIC) + FAILURE_NOTICING_A_DEATH;
    while (base_now(CLOCK_MONOTONIC) < end)
        nap();
}
