#include "libreplay/guess.h"

#include <limits.h>
#include <stdlib.h>

#include "libreplay/job.h"
#include "libreplay/os/clock.h"
#include "libreplay/state.h"
#include "libshim/core/process.h"

/* Only the first block is read, since every shell and helper of the job comes here. */
static void read_meta(const char *dir, int rank, Meta *meta)
{
    char *path = base_format(RANK_FILE_FORMAT, dir, rank);
    format_meta_read_first(path, meta);
    free(path);
}

int replay_guess_rank(void)
{
    if (shim_process_is_descendant() || !shim_process_path(VARIABLE_DIR))
        return -1;
    int launchers_rank = shim_process_launchers_rank();
    if (!replay_job_find(launchers_rank > 0 ? launchers_rank : 0))
        return -1;
    const char *dir = replay_job_folder();
    Meta meta = {0};
    read_meta(dir, 0, &meta);
    int rank = format_meta_number(&meta, "size", 0) == 1 ? 0 : launchers_rank;
    if (rank != 0)
        format_meta_free(&meta);
    if (rank > 0)
        read_meta(dir, rank, &meta);
    bool is_rank = shim_process_resembles(&meta);
    format_meta_free(&meta);
    return is_rank ? rank : -1;
}

const RankFile *replay_clock_guess_file(void)
{
    RankFile *file = &replayer.early_file;
    int rank = replay_guess_rank();
    bool opened = rank >= 0 && format_rank_open(file, replay_job_folder(), rank);
    return opened ? file : NULL;
}
