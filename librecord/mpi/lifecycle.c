/* The beginning and the end of a rank's record. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>

#include "libbase/kernel.h"
#include "libbase/variables.h"
#include "libformat/record.h"
#include "librecord/failure.h"
#include "librecord/lifeline.h"
#include "librecord/mpi/matches.h"
#include "librecord/mpi/settings.h"
#include "librecord/os/clock.h"
#include "librecord/os/sync.h"
#include "librecord/steer/steer.h"
#include "libshim/core/thread_status.h"
#include "libshim/mpi/buffered.h"
#include "libshim/mpi/plain.h"
#include "libshim/mpi/progress.h"
#include "libshim/mpi/world.h"

static void start(void)
{
    char *version = shim_world_version();
    Meta meta = {0};
    format_meta_add_number(&meta, "rank", shim_mpi.world.rank);
    format_meta_add_number(&meta, "size", shim_mpi.world.size);
    format_meta_add(&meta, "mpi", version);
    format_meta_add(&meta, "abi", shim_binding->abi);
    shim_world_choose_rules(&meta);
    format_meta_add_number(&meta, "serialized", shim.serialized);
    record_lifeline_describe(&meta);
    record_steer_start(&meta);
    record_settings_open(&meta);
    record_results_open(&meta);
    record_log_open(shim_mpi.world.rank, &meta);
    record_failure_open();
    format_meta_free(&meta);
    free(version);
}

/* Its output may be its parent's input, so the command gives the warning. */
static void note_nested_job(void)
{
    const char *dir = base_variable(VARIABLE_INSIDE_RANK);
    if (!dir || *dir != '/' || shim.rank_pid)
        return;
    char *path = base_format(NESTED_FILE_FORMAT, dir);
    KERNEL(close, KERNEL(openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    free(path);
}

int record_init(Call *call)
{
    note_nested_job();
    record_lifeline_open();
    int result = shim_world_init(call, start);
    if (shim_dispatch_is_enabled())
        record_log(shim_plain_event(call));
    return result;
}

int record_finalize(Call *call)
{
    if (shim_mpi.world.users == 1) {
        while (shim_buffered_tidy() > 0)
            shim_thread_yield();
        record_matches_close();
        shim_progress_close();
    }
    record_settings_close();
    shim_reduction_flush(call);
    record_log_check();
    return record_plain(call);
}

/* How an MPI reacts when it cannot reach a peer. */
static bool may_be_for_lost_peer(EndingKind kind, int code)
{
    if (kind == ENDING_MPI_ERROR)
        return code == MPI_ERR_OTHER || code == MPI_ERR_INTERN || code == MPI_ERR_UNKNOWN;
    return shim_thread.call && (kind == ENDING_CRASH || kind == ENDING_EXIT);
}

uint64_t record_ending_delay(EndingKind kind, int code)
{
    return may_be_for_lost_peer(kind, code) ? FAILURE_NOTICING_A_DEATH : 0;
}

/* After any other ending, while threads may still append, or if a signal handler has left an append
 * unfinished, the tail is the record's end. */
void record_ending(bool certain)
{
    const Ending *ending = &shim.status->ending;
    if (certain && may_be_for_lost_peer(ending->kind, ending->code))
        record_failure_yield_to_cause();
    if (format_status_failed(shim.status) ||
        (ending->kind == ENDING_KILLED && ending->code == SIGKILL))
        record_failure_await_files(shim_mpi.world.size);
    bool is_orderly = ending->kind == ENDING_EXIT && !shim.exits_abruptly;
    if (is_orderly)
        record_clock_close();
    if (is_orderly && !shim_thread.call && !shim_thread.in_clock && !shim_thread.in_step &&
        (shim.status->finalized || !shim.threaded)) {
        record_sync_close();
        format_writer_close(&recorder.writer);
        shim_thread_status_close();
    } else {
        format_writer_mark_end(&recorder.writer, certain);
    }
}

void record_forked(void)
{
    format_writer_abandon(&recorder.writer);
    record_lifeline_drop();
}
