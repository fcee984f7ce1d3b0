/* Paths and the contents of files, for code that may not allocate. Paths are absolute, and their
 * buffers hold PATH_MAX bytes. System calls are made with KERNEL. */
#ifndef LIBBASE_PATH_H
#define LIBBASE_PATH_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#include "libbase/now.h"

/* `out` may be `first`. False if the result is too long, which leaves it empty. */
bool base_path_join(char *out, const char *first, const char *second, const char *third);

/* What follows `folder` in `path`: "" or "/...". NULL if the path is neither it nor under it. */
const char *base_path_below(const char *path, const char *folder);

/* Makes a path its folder's. */
void base_path_pop(char *path);

/* These two are false if there is nothing there. */
bool base_path_stat(const char *path, struct stat *about); /* does not follow a last link */
bool base_path_read_link(const char *path, char *target);

/* Whether both lead to one file or folder. They may be relative. */
bool base_path_is_same(const char *one, const char *other);

/* What one read gives, as of a file in /proc, and then a null. `text` may be `path`. False if that
 * is nothing. */
bool base_path_read_text(const char *path, char *text, size_t size);

/* Makes the folders that lead to `path`, except for its first `known` bytes. */
void base_path_make_parents(const char *path, size_t known, mode_t mode);

/* Copies the first `size` bytes into an empty file, by sharing blocks where the file system can.
 * `crc` may be NULL. False on an error, with errno set. It needs 128 KiB of stack. */
bool base_path_copy(long from, long to, int64_t size, uint32_t *crc);

static inline int64_t base_path_mtime(const struct stat *about)
{
    return base_nanoseconds(about->st_mtim);
}

#endif
