#include "libreplay/guess.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libreplay/clock.h"
#include "libshim/modules.h"
#include "libshim/process.h"

/* An inner launcher's variable comes before that of the batch system around it. -1 if none is set.
 */
static int launchers_rank(void)
{
    static const char *const variables[] = {
        "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PMI_ID", "PALS_RANKID", "SLURM_PROCID"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *text = getenv(variables[i]);
        char *end;
        long rank = text ? strtol(text, &end, 10) : -1;
        if (rank >= 0 && rank < LOG_MAX_RANKS && end != text && !*end)
            return (int)rank;
    }
    return -1;
}

/* Only the first block is read, since every shell and helper of the job comes here. */
static void read_meta(const char *dir, int rank, Meta *meta)
{
    char *path = log_format(RANK_FILE_FORMAT, dir, rank);
    BlockFile file = {.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    BlockHeader header;
    if (file.fd >= 0 && log_block_next(&file, &header) == LOG_OK && header.type == BLOCK_META)
        log_meta_read(&file, &header, meta);
    if (file.fd >= 0)
        close(file.fd);
    free(path);
}

/* The program may have been rebuilt, or moved, or renamed. */
static bool runs_recorded_program(const Meta *meta)
{
    Module program = {0};
    shim_module_program(&program);
    return strcmp(basename(program.path), basename(log_meta_get(meta, "program", ""))) == 0 ||
           (program.build_id[0] &&
            strcmp(program.build_id, log_meta_get(meta, "build_id", "")) == 0);
}

static bool has_recorded_arguments(const Meta *meta)
{
    Meta own = {0};
    shim_process_describe_arguments(&own);
    const char *mine = log_meta_next(&own, "arg", NULL);
    const char *recorded = log_meta_next(meta, "arg", NULL);
    bool same = mine && recorded;
    while (same && mine) {
        mine = log_meta_next(&own, "arg", mine);
        recorded = log_meta_next(meta, "arg", recorded);
        same = mine && recorded ? strcmp(mine, recorded) == 0 : mine == recorded;
    }
    log_meta_free(&own);
    return same;
}

/* As when Python starts another Python. */
static bool has_parents_program(void)
{
    char *path = log_format("/proc/%d/exe", getppid());
    struct stat parent;
    struct stat own;
    bool same = stat(path, &parent) == 0 && stat("/proc/self/exe", &own) == 0 &&
                parent.st_dev == own.st_dev && parent.st_ino == own.st_ino;
    free(path);
    return same;
}

int replay_guess_rank(void)
{
    if (shim_process_is_descendant() || !shim_process_path("MPIRR_DIR"))
        return -1;
    const char *dir = shim_process_record_dir();
    Meta meta = {0};
    read_meta(dir, 0, &meta);
    int rank = log_meta_number(&meta, "size", 0) == 1 ? 0 : launchers_rank();
    if (rank != 0)
        log_meta_free(&meta);
    if (rank > 0)
        read_meta(dir, rank, &meta);
    bool is_rank =
        runs_recorded_program(&meta) && (!has_parents_program() || has_recorded_arguments(&meta));
    log_meta_free(&meta);
    return is_rank ? rank : -1;
}

const RankFile *replay_clock_guess_file(void)
{
    static RankFile file;
    int rank = replay_guess_rank();
    bool opened = rank >= 0 && log_rank_open(&file, shim_process_record_dir(), rank);
    return opened && log_meta_number(&file.meta, "clocks", 0) ? &file : NULL;
}
