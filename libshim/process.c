#include "libshim/process.h"

#include <limits.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "libshim/modules.h"

#define DESCENDANT_VARIABLE "MPIRR_INSIDE_RANK"

static char **arguments;
static char start_dir[PATH_MAX];

/* Another library's constructor may need a path before ours has run. */
static const char *find_start_dir(void)
{
    if (!start_dir[0] && !getcwd(start_dir, sizeof start_dir))
        strcpy(start_dir, ".");
    return start_dir;
}

static __attribute__((constructor(101))) void note_start(int count, char **values)
{
    arguments = log_alloc((size_t)count + 1, sizeof *arguments);
    for (int i = 0; i < count; i++)
        arguments[i] = log_format("%s", values[i]);
    find_start_dir();
}

const char *shim_process_path(const char *variable)
{
    const char *path = getenv(variable);
    if (!path || !*path)
        return NULL;
    return *path == '/' ? log_format("%s", path) : log_format("%s/%s", find_start_dir(), path);
}

const char *shim_process_record_dir(void)
{
    static const char *dir;
    if (!dir)
        dir = shim_process_path("MPIRR_DIR");
    if (!dir)
        log_fatal("MPIRR_DIR is not set; it must name the record's folder");
    return dir;
}

bool shim_process_flag(const char *variable, bool fallback)
{
    const char *value = getenv(variable);
    if (!value || !*value)
        return fallback;
    if (strcmp(value, "0") != 0 && strcmp(value, "1") != 0)
        log_fatal("%s is \"%s\"; it must be 0 or 1", variable, value);
    return *value == '1';
}

bool shim_process_is_descendant(void)
{
    return getenv(DESCENDANT_VARIABLE);
}

void shim_process_mark_descendants(void)
{
    setenv(DESCENDANT_VARIABLE, "1", true);
}

void shim_process_describe_arguments(Meta *meta)
{
    size_t size = 0;
    for (char **argument = arguments; argument && *argument; argument++)
        if ((size += strlen(*argument) + sizeof "arg" + 1) < BLOCK_MAX_SIZE / 2)
            log_meta_add(meta, "arg", *argument);
}

void shim_process_describe(Meta *meta)
{
    Module program = {0};
    shim_module_program(&program);
    log_meta_add(meta, "program", program.path);
    log_meta_add(meta, "build_id", program.build_id);
    shim_process_describe_arguments(meta);
    log_meta_add(meta, "cwd", start_dir);
    log_meta_add_host(meta);
    log_meta_add_number(meta, "pid", getpid());
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    log_meta_add_number(meta, "time", now.tv_sec * 1000000000LL + now.tv_nsec);
    log_meta_add_environment(meta);
}
