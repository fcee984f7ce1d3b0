#include "librecord/lifeline.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "libbase/kernel.h"
#include "libbase/variables.h"

/* Above what launchers and most programs use, and within the usual limit. */
enum { HIGH_DESCRIPTOR = 1023 };

static struct {
    long fd; /* 0 if there is none */
    ino_t inode;
} lifeline;

static ino_t inode_of(long fd)
{
    struct stat about = {0};
    KERNEL(fstat, fd, &about);
    return S_ISFIFO(about.st_mode) ? about.st_ino : 0;
}

void record_lifeline_open(void)
{
    int ends[2] = {0};
    struct rlimit limit;
    if (lifeline.fd || !base_variable(VARIABLE_SUPERVISED) ||
        getrlimit(RLIMIT_NOFILE, &limit) != 0 || KERNEL(pipe2, ends, O_CLOEXEC) != 0)
        return;
    long fd = KERNEL(fcntl, ends[1], F_DUPFD_CLOEXEC, MIN(limit.rlim_cur - 1, HIGH_DESCRIPTOR));
    lifeline.fd = MAX(fd, 0);
    lifeline.inode = inode_of(ends[1]);
    KERNEL(close, ends[0]);
    KERNEL(close, ends[1]);
}

void record_lifeline_describe(Meta *meta)
{
    if (lifeline.fd)
        format_meta_add_number(meta, "lifeline", lifeline.fd);
}

/* The program may have closed it, and used its number again. */
void record_lifeline_drop(void)
{
    if (lifeline.fd && inode_of(lifeline.fd) == lifeline.inode)
        KERNEL(close, lifeline.fd);
    lifeline.fd = 0;
}
