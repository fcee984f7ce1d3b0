/* Reads of /dev/urandom and /dev/random. Any other file passes straight through. */
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "libshim/os/clock.h"
#include "libshim/os/hooks.h"
#include "libshim/os/procfs.h"

enum { MEMORY_MAJOR = 1, RANDOM_MINOR = 8, URANDOM_MINOR = 9, DESCRIPTORS = 1 << 16 };

static struct {
    /* Descriptors that were opened on a device. They may have been closed and reused since. */
    atomic_bool marked[DESCRIPTORS];
    atomic_bool any_is_marked;
} device;

static bool names_device(const char *path)
{
    return path && (strcmp(path, "/dev/urandom") == 0 || strcmp(path, "/dev/random") == 0);
}

static void mark(int fd)
{
    if (fd >= 0 && fd < DESCRIPTORS)
        device.any_is_marked = device.marked[fd] = true;
}

static bool is_device(int fd)
{
    if (LIKELY(fd < 0 || fd >= DESCRIPTORS || !device.marked[fd]))
        return false;
    struct stat about;
    bool found = fstat(fd, &about) == 0 && S_ISCHR(about.st_mode) &&
                 (about.st_rdev == makedev(MEMORY_MAJOR, RANDOM_MINOR) ||
                  about.st_rdev == makedev(MEMORY_MAJOR, URANDOM_MINOR));
    device.marked[fd] = found;
    return found;
}

Word shim_on_open(Hook *hook)
{
    Word fd = shim_procfs_forward_open(hook);
    if ((int)fd >= 0 && names_device(shim_pointer(*shim_hook_arg(hook, 'p'))))
        mark((int)fd);
    return fd;
}

Word shim_on_fopen(Hook *hook)
{
    const FILE *stream = shim_pointer(shim_procfs_forward_open(hook));
    if (stream && names_device(shim_pointer(hook->args[0])))
        mark(stream->_fileno);
    return (Word)stream;
}

Word shim_on_read(Hook *hook)
{
    bool is_entropy = is_device((int)hook->args[0]);
    Word got = shim_hook_forward(hook);
    if (is_entropy && (ssize_t)got > 0)
        shim_clock_submit_entropy(SOURCE_DEVICE, shim_pointer(hook->args[1]), got, hook->caller);
    return got;
}

/* Unlike fileno, this leaves errno alone for a stream in memory. */
static bool reads_device(Hook *hook)
{
    return UNLIKELY(device.any_is_marked) &&
           is_device(((const FILE *)shim_pointer(*shim_hook_arg(hook, 's')))->_fileno);
}

Word shim_on_fread(Hook *hook)
{
    bool is_entropy = reads_device(hook);
    Word got = shim_hook_forward(hook);
    if (is_entropy)
        shim_clock_submit_entropy(SOURCE_DEVICE, shim_pointer(hook->args[0]),
                                  *shim_hook_arg(hook, 'z') * got, hook->caller);
    return got;
}

Word shim_on_getc(Hook *hook)
{
    bool is_entropy = reads_device(hook);
    Word got = shim_hook_forward(hook);
    if (!is_entropy || (int)got == EOF)
        return got;
    uint8_t byte = (uint8_t)got;
    shim_clock_submit_entropy(SOURCE_DEVICE, &byte, 1, hook->caller);
    return byte;
}
