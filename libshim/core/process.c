#include "libshim/core/process.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libformat/event.h"
#include "libshim/core/modules.h"
#include "libshim/core/thread_status.h"
#include "libbase/now.h"
#include "libshim/core/state.h"

/* Another library's constructor may need a path before ours has run. */
char *shim_process_start_dir(void)
{
    static char room[PATH_MAX];
    if (!shim.start_dir)
        shim.start_dir = getcwd(room, sizeof room) ? room : strcpy(room, ".");
    return shim.start_dir;
}

static __attribute__((constructor(101))) void note_start(int count, char **values)
{
    shim.arguments = base_alloc((size_t)count + 1, sizeof *shim.arguments);
    for (int i = 0; i < count; i++)
        shim.arguments[i] = base_format("%s", values[i]);
    shim_process_start_dir();
}

const char *shim_process_path(Variable variable)
{
    const char *path = base_variable(variable);
    if (!path)
        return NULL;
    return *path == '/' ? base_format("%s", path)
                        : base_format("%s/%s", shim_process_start_dir(), path);
}

const char *shim_process_record_dir(void)
{
    const char *given = base_variable(VARIABLE_DIR);
    const char *ranks = base_variable(VARIABLE_INSIDE_RANK);
    if (!shim.record_dir && given && *given != '/' && ranks && *ranks == '/')
        shim.record_dir = base_format("%s", ranks);
    if (!shim.record_dir)
        shim.record_dir = shim_process_path(VARIABLE_DIR);
    if (!shim.record_dir)
        base_fatal("MPIRR_DIR is not set; it must name the record's folder");
    return shim.record_dir;
}

/* An inner launcher's variable comes before that of the batch system around it. */
int shim_process_launchers_rank(void)
{
    static const char *const variables[] = {
        "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PMI_ID", "PALS_RANKID", "SLURM_PROCID"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *text = getenv(variables[i]);
        char *end;
        long rank = text ? strtol(text, &end, 10) : -1;
        if (rank >= 0 && rank < RANK_LIMIT && end != text && !*end)
            return (int)rank;
    }
    return -1;
}

int shim_process_expected_rank(void)
{
    int rank = shim_process_is_descendant() ? -1 : shim_process_launchers_rank();
    if (rank < 0 || dlsym(RTLD_DEFAULT, "PMPI_Get_version"))
        return rank;
    dlerror();
    return -1;
}

int shim_process_launchers_size(void)
{
    static const char *const variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                            "SLURM_STEP_NUM_TASKS"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *text = getenv(variables[i]);
        long size = text ? strtol(text, NULL, 10) : 0;
        if (size > 0 && size <= RANK_LIMIT)
            return (int)size;
    }
    return 0;
}

bool shim_process_names_preload(const char *list, size_t size)
{
    static const char *const names[] = {"librecord.so", "libreplay.so", "libsolo.so"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (memmem(list, size, names[i], strlen(names[i])))
            return true;
    return false;
}

/* A container or a wrapper may drop the preload, and name it again for the program. */
static bool has_preload_outside_tree(void)
{
    const char *tree = base_variable(VARIABLE_TREE);
    for (const char *at = getenv("LD_PRELOAD"); tree && at && *at; at += *at == ':') {
        size_t size = strcspn(at, ":");
        if (strncmp(at, tree, strlen(tree)) != 0 && shim_process_names_preload(at, size))
            return true;
        at += size;
    }
    return false;
}

bool shim_process_is_descendant(void)
{
    const char *mark = base_variable(VARIABLE_INSIDE_RANK);
    return mark && !(strcmp(mark, PRELOAD_WAS_ADDED) == 0 && has_preload_outside_tree());
}

void shim_process_mark_descendants(void)
{
    setenv(base_variable_names[VARIABLE_INSIDE_RANK], shim_process_record_dir(), true);
}

/* Adds the keys "arg"; none while libraries' constructors are still running. */
static void describe_arguments(Meta *meta)
{
    size_t size = 0;
    for (char **argument = shim.arguments; argument && *argument; argument++)
        if ((size += strlen(*argument) + sizeof "arg" + 1) < BLOCK_MAX_SIZE / 2)
            format_meta_add(meta, "arg", *argument);
}

void shim_process_describe(Meta *meta)
{
    Module program = {0};
    shim_module_program(&program);
    format_meta_add(meta, "program", program.path);
    format_meta_add(meta, "build_id", program.build_id);
    describe_arguments(meta);
    format_meta_add(meta, "cwd", shim.start_dir);
    format_meta_add_host(meta);
    format_meta_add_identity(meta);
    format_meta_add_number(meta, "time", (long long)base_now(CLOCK_REALTIME));
    format_meta_add_environment(meta);
}

BoardSlot *shim_process_map_slot(int rank)
{
    const char *path = shim_process_path(VARIABLE_BOARD);
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0)
        return NULL;
    off_t offset = (off_t)((shim.first_slot + rank) * sizeof(BoardSlot));
    off_t skip = offset % getpagesize();
    struct stat about;
    char *memory = MAP_FAILED;
    if (fstat(fd, &about) == 0 && about.st_size >= offset + (off_t)sizeof(BoardSlot))
        memory = mmap(NULL, (size_t)skip + sizeof(BoardSlot), PROT_READ | PROT_WRITE, MAP_SHARED,
                      fd, offset - skip);
    close(fd);
    return memory == MAP_FAILED ? NULL : (BoardSlot *)(memory + skip);
}

void shim_process_open_thread_table(int rank, BoardSlot *slot)
{
    shim_thread_status_open(base_format(BOARD_THREADS_FORMAT, shim_process_path(VARIABLE_BOARD),
                                        shim.first_slot + rank),
                            &slot->has_thread_table);
}

/* The program may have been rebuilt, or moved, or renamed. */
static bool runs_recorded_program(const Meta *meta)
{
    Module program = {0};
    shim_module_program(&program);
    return strcmp(basename(program.path), basename(format_meta_get(meta, "program", ""))) == 0 ||
           (program.build_id[0] &&
            strcmp(program.build_id, format_meta_get(meta, "build_id", "")) == 0);
}

static bool has_recorded_arguments(const Meta *meta)
{
    Meta own = {0};
    describe_arguments(&own);
    const char *mine = format_meta_next(&own, "arg", NULL);
    const char *recorded = format_meta_next(meta, "arg", NULL);
    bool same = mine && recorded;
    while (same && mine) {
        mine = format_meta_next(&own, "arg", mine);
        recorded = format_meta_next(meta, "arg", recorded);
        same = mine && recorded ? strcmp(mine, recorded) == 0 : mine == recorded;
    }
    format_meta_free(&own);
    return same;
}

/* As when Python starts another Python. */
static bool has_parents_program(void)
{
    char *path = base_format("/proc/%d/exe", getppid());
    struct stat parent;
    struct stat own;
    bool same = stat(path, &parent) == 0 && stat("/proc/self/exe", &own) == 0 &&
                parent.st_dev == own.st_dev && parent.st_ino == own.st_ino;
    free(path);
    return same;
}

bool shim_process_resembles(const Meta *meta)
{
    return runs_recorded_program(meta) && (!has_parents_program() || has_recorded_arguments(meta));
}
