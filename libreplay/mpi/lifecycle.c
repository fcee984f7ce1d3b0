/* MPI_Init and MPI_Finalize in a replay. */
#include <stdlib.h>

#include "libreplay/job.h"
#include "libreplay/early.h"
#include "libreplay/mpi/arrival.h"
#include "libreplay/mpi/expect.h"
#include "libreplay/mpi/nudge.h"
#include "libreplay/mpi/wait.h"
#include "libreplay/stop.h"
#include "libshim/mpi/plain.h"
#include "libshim/mpi/progress.h"
#include "libshim/mpi/world.h"

static void start(void)
{
    replay_ending_open();
    replay_arrival_open();
    replay_log_open(shim_mpi.world.rank, shim_mpi.world.size);
    const Meta *meta = &replayer.file.meta;
    shim_world_follow_rules(meta);
    char *version = shim_world_version();
    const char *recorded = format_meta_get(meta, "mpi", version);
    if (shim_mpi.world.rank == 0 && strcmp(recorded, version) != 0)
        base_remark("this was recorded with \"%s\", and is replayed with \"%s\"", recorded,
                    version);
    free(version);
    replay_settings_compare(meta);
    replay_sends_open();
    replay_results_open(meta);
    replay_idle_open(shim_mpi.world.size);
    if (replay_job_is_chosen())
        replay_observers_start();
    replay_log_begin();
}

int replay_init(Call *call)
{
    replay_early_reach_init();
    bool first = !shim_dispatch_is_enabled();
    int result = shim_world_init(call, start);
    if (!shim_dispatch_is_enabled())
        return result;
    Event event = shim_plain_event(call);
    replay_expect(call, &event);
    replay_log_consume();
    if (first) {
        replayer.slot->exhausted = replayer.last_call == 1;
        replay_observers_end(call, result);
        replay_stop_at_gate(shim_mpi.world.rank);
        replay_stop_if_due(&replayer.slot->stop_call, 1);
    }
    return result;
}

int replay_finalize(Call *call)
{
    Event event = shim_plain_event(call);
    const RankStatus *recorded = &replayer.file.status;
    if (recorded->raised && !shim.status->raised &&
        recorded->ending.raised_after < shim.status->calls)
        replay_diverge(&event, "The recorded rank had raised %s", recorded->ending.text);
    replayer.slot->finalizing = call->id;
    shim_reduction_flush(call);
    replay_expect_check(&event);
    if (shim_mpi.world.users == 1)
        replay_send_await_backlog();
    if (replayer.head && shim_mpi.world.users == 1)
        shim_progress_close();
    if (shim_mpi.world.users == 1)
        replay_nudge_close();
    replay_expect(call, &event);
    replay_log_consume();

    /* Under Open MPI 5 a rank's death lets the others out of MPI_Finalize. Here that rank is held,
     * so this one never comes out, and its observers must finish now. */
    if (replayer.observers && replayer.slot->is_abandoned && call->id == CALL_MPI_Finalize)
        replay_announce(BOARD_PARKED);
    int result = replay_plain_run(call, &event);
    replayer.slot->finalizing = CALL_NONE;
    return result;
}
