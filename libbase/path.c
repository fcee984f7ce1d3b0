#include "libbase/path.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <zlib.h>

#include "libbase/kernel.h"

/* <linux/fs.h> has it, but clashes with libc's headers. */
#define CLONE_FILE _IOW(0x94, 9, int)

bool base_path_join(char *out, const char *first, const char *second, const char *third)
{
    size_t sizes[] = {strlen(first), strlen(second), strlen(third) + 1};
    if (sizes[0] + sizes[1] + sizes[2] > PATH_MAX) {
        *out = '\0';
        return false;
    }
    memmove(out, first, sizes[0]);
    memcpy(mempcpy(out + sizes[0], second, sizes[1]), third, sizes[2]);
    return true;
}

const char *base_path_below(const char *path, const char *folder)
{
    if (strcmp(folder, "/") == 0)
        return path[1] ? path : path + 1;
    size_t length = strlen(folder);
    bool is_below =
        length && strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/');
    return is_below ? path + length : NULL;
}

void base_path_pop(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash)
        slash[slash == path] = '\0';
}

bool base_path_stat(const char *path, struct stat *about)
{
    *about = (struct stat){0};
    return KERNEL(newfstatat, AT_FDCWD, path, about, AT_SYMLINK_NOFOLLOW) == 0;
}

bool base_path_read_link(const char *path, char *target)
{
    long length = KERNEL(readlinkat, AT_FDCWD, path, target, PATH_MAX - 1);
    target[MAX(length, 0)] = '\0';
    return length > 0;
}

bool base_path_is_same(const char *one, const char *other)
{
    struct stat a = {0};
    struct stat b = {0};
    return KERNEL(newfstatat, AT_FDCWD, one, &a, 0) == 0 &&
           KERNEL(newfstatat, AT_FDCWD, other, &b, 0) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool base_path_read_text(const char *path, char *text, size_t size)
{
    long fd = KERNEL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    long length = KERNEL(read, fd, text, size - 1);
    KERNEL(close, fd);
    text[MAX(length, 0)] = '\0';
    return length > 0;
}

void base_path_make_parents(const char *path, size_t known, mode_t mode)
{
    char folder[PATH_MAX];
    if (!base_path_join(folder, path, "", "") || known >= strlen(path))
        return;
    for (char *slash = folder + known; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        KERNEL(mkdirat, AT_FDCWD, folder, mode);
        *slash = '/';
    }
}

static bool fail(long result)
{
    errno = result < 0 ? (int)-result : ENODATA;
    return false;
}

bool base_path_copy(long from, long to, int64_t size, uint32_t *crc)
{
    bool is_shared = KERNEL(ioctl, to, CLONE_FILE, from) == 0 && KERNEL(ftruncate, to, size) == 0;
    uint8_t buffer[128 << 10];
    uLong sum = 0;
    for (int64_t done = 0; done < size && (crc || !is_shared);) {
        long got = KERNEL(pread64, from, buffer, MIN(size - done, (int64_t)sizeof buffer), done);
        if (got > 0 && !is_shared)
            got = KERNEL(pwrite64, to, buffer, got, done);
        if (got <= 0)
            return fail(got);
        sum = crc ? crc32(sum, buffer, (uInt)got) : 0;
        done += got;
    }
    if (crc)
        *crc = (uint32_t)sum;
    return true;
}
