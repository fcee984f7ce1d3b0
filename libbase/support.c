#include "libbase/support.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libbase/spare.h"

typedef struct {
    const char *format;
    va_list arguments;
} Remark;

static void write_remark(void *context)
{
    Remark *remark = context;
    char line[4096] = "mpirr: ";
    size_t length = strlen(line);
    vsnprintf(line + length, sizeof line - length - 1, remark->format, remark->arguments);
    length = strlen(line);
    line[length++] = '\n';
    base_write_all(STDERR_FILENO, line, length);
}

static void remark(const char *format, va_list arguments)
{
    int saved = errno;
    Remark copy = {.format = format};
    va_copy(copy.arguments, arguments);
    base_run_bulky(write_remark, &copy);
    va_end(copy.arguments);
    errno = saved;
}

void base_remark(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    remark(format, arguments);
    va_end(arguments);
}

void (*base_fatal_observer)(void);

void base_fatal(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    remark(format, arguments);
    va_end(arguments);
    void (*observer)(void) = base_fatal_observer;
    base_fatal_observer = NULL;
    if (observer)
        observer();
    _exit(EXIT_MPIRR);
}

void (*base_out_of_memory_observer)(void);

void base_out_of_memory(void)
{
    if (base_out_of_memory_observer)
        base_out_of_memory_observer();
    base_fatal("out of memory");
}

static void make_room(void)
{
    if (!base_spare_release())
        base_out_of_memory();
}

void *base_alloc(size_t count, size_t size)
{
    void *memory;
    while (!(memory = calloc(MAX(count, 1), size)))
        make_room();
    return memory;
}

void *base_resize(void *memory, size_t count, size_t size)
{
    void *resized;
    while (!(resized = reallocarray(memory, MAX(count, 1), size)))
        make_room();
    return resized;
}

char *base_format(const char *format, ...)
{
    for (;; make_room()) {
        char *text;
        va_list arguments;
        va_start(arguments, format);
        int length = vasprintf(&text, format, arguments);
        va_end(arguments);
        if (length >= 0)
            return text;
    }
}

char *base_resolve(const char *folder, const char *path)
{
    return *path == '/' ? base_format("%s", path) : base_format("%s/%s", folder, path);
}

void *base_reserve(void *array, size_t *capacity, size_t needed, size_t size)
{
    if (needed <= *capacity)
        return array;
    size_t grown = MAX(needed, 2 * *capacity);
    char *items = base_resize(array, grown, size);
    memset(items + *capacity * size, 0, (grown - *capacity) * size);
    *capacity = grown;
    return items;
}

bool base_matches_any(const char *name, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

bool base_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)data + done, size - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(written, 0);
    }
    return true;
}

bool base_read_at(int fd, void *data, size_t size, off_t offset)
{
    for (size_t done = 0; done < size;) {
        errno = ENODATA;
        ssize_t got = pread(fd, (char *)data + done, size - done, offset + (off_t)done);
        if (got <= 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(got, 0);
    }
    return true;
}

static bool make_folder(const char *path, mode_t mode)
{
    if (mkdir(path, mode) == 0)
        return true;
    if (errno != ENOENT || !*path)
        return false;
    char *parents = base_format("%s", path);
    for (char *slash = parents; (slash = strchr(slash + 1, '/')) && slash[1];) {
        *slash = '\0';
        mkdir(parents, 0777);
        *slash = '/';
    }
    free(parents);
    return mkdir(path, mode) == 0;
}

bool base_make_folder(const char *path)
{
    return make_folder(path, 0777);
}

bool base_make_private_folder(const char *path)
{
    return make_folder(path, 0700);
}

bool base_host_is_local(const char *host)
{
    char here[HOST_NAME_MAX + 1] = "";
    gethostname(here, sizeof here - 1);
    return host && strcmp(host, here) == 0;
}

__attribute__((weak)) void base_run_bulky(void (*work)(void *), void *argument)
{
    work(argument);
}
