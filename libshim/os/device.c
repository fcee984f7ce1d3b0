/* Interposes reads of /dev/urandom and /dev/random. Any other file passes straight through. */
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "libshim/os/clock.h"
#include "libshim/os/interpose.h"

enum { MEMORY_MAJOR = 1, RANDOM_MINOR = 8, URANDOM_MINOR = 9, DESCRIPTORS = 1 << 16 };

/* Descriptors that were opened on a device. They may have been closed and reused since. */
static atomic_bool marked[DESCRIPTORS];
static atomic_bool any_is_marked;

static bool names_device(const char *path)
{
    return path && (strcmp(path, "/dev/urandom") == 0 || strcmp(path, "/dev/random") == 0);
}

static int mark(int fd)
{
    if (fd >= 0 && fd < DESCRIPTORS)
        any_is_marked = marked[fd] = true;
    return fd;
}

static FILE *mark_stream(FILE *stream)
{
    if (stream)
        mark(stream->_fileno);
    return stream;
}

static bool is_device(int fd)
{
    if (LIKELY(fd < 0 || fd >= DESCRIPTORS || !marked[fd]))
        return false;
    struct stat about;
    bool found = fstat(fd, &about) == 0 && S_ISCHR(about.st_mode) &&
                 (about.st_rdev == makedev(MEMORY_MAJOR, RANDOM_MINOR) ||
                  about.st_rdev == makedev(MEMORY_MAJOR, URANDOM_MINOR));
    marked[fd] = found;
    return found;
}

/* Unlike fileno, this leaves errno alone for a stream in memory. */
static bool is_device_stream(const FILE *stream)
{
    return UNLIKELY(any_is_marked) && is_device(stream->_fileno);
}

static ssize_t submit_bytes(void *data, ssize_t got, const void *caller)
{
    if (got > 0)
        shim_clock_submit_entropy(SOURCE_DEVICE, data, (size_t)got, caller);
    return got;
}

static size_t submit_items(void *data, size_t size, size_t got, const void *caller)
{
    shim_clock_submit_entropy(SOURCE_DEVICE, data, size * got, caller);
    return got;
}

#define MARKED(mark, name, ...)                                                                    \
    (names_device(path) ? mark(NEXT(name)(__VA_ARGS__)) : NEXT(name)(__VA_ARGS__))

/* The mode is passed on whether or not it was given. The forms that end in _2 are what
 * _FORTIFY_SOURCE calls when the flags are not constant. */
#define OPEN(name)                                                                                 \
    INTERPOSE(int, name, const char *path, int flags, mode_t mode)                                 \
    {                                                                                              \
        return MARKED(mark, name, path, flags, mode);                                              \
    }
#define OPENAT(name)                                                                               \
    INTERPOSE(int, name, int folder, const char *path, int flags, mode_t mode)                     \
    {                                                                                              \
        return MARKED(mark, name, folder, path, flags, mode);                                      \
    }
#define FOPEN(name)                                                                                \
    INTERPOSE(FILE *, name, const char *path, const char *mode)                                    \
    {                                                                                              \
        return MARKED(mark_stream, name, path, mode);                                              \
    }

OPEN(open)
OPEN(open64)
OPEN(__open_2)
OPEN(__open64_2)
OPENAT(openat)
OPENAT(openat64)
OPENAT(__openat_2)
OPENAT(__openat64_2)
FOPEN(fopen)
FOPEN(fopen64)

INTERPOSE(ssize_t, read, int fd, void *data, size_t size)
{
    if (!is_device(fd))
        return NEXT(read)(fd, data, size);
    return submit_bytes(data, NEXT(read)(fd, data, size), CALLER);
}

INTERPOSE(size_t, fread, void *data, size_t size, size_t count, FILE *stream)
{
    if (!is_device_stream(stream))
        return NEXT(fread)(data, size, count, stream);
    return submit_items(data, size, NEXT(fread)(data, size, count, stream), CALLER);
}

/* What _FORTIFY_SOURCE turns those two into. */
INTERPOSE(ssize_t, __read_chk, int fd, void *data, size_t size, size_t room)
{
    if (!is_device(fd))
        return NEXT(__read_chk)(fd, data, size, room);
    return submit_bytes(data, NEXT(__read_chk)(fd, data, size, room), CALLER);
}

INTERPOSE(size_t, __fread_chk, void *data, size_t room, size_t size, size_t count, FILE *stream)
{
    if (!is_device_stream(stream))
        return NEXT(__fread_chk)(data, room, size, count, stream);
    return submit_items(data, size, NEXT(__fread_chk)(data, room, size, count, stream), CALLER);
}

static int submit_character(int got, const void *caller)
{
    if (got == EOF)
        return got;
    uint8_t byte = (uint8_t)got;
    shim_clock_submit_entropy(SOURCE_DEVICE, &byte, 1, caller);
    return byte;
}

#define GETC(name)                                                                                 \
    INTERPOSE(int, name, FILE *stream)                                                             \
    {                                                                                              \
        if (!is_device_stream(stream))                                                             \
            return NEXT(name)(stream);                                                             \
        return submit_character(NEXT(name)(stream), CALLER);                                       \
    }

GETC(getc)
GETC(fgetc)
