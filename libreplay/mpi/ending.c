/* The end of a replayed rank, by exit, by a crash or by an exception. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "libreplay/os/clock.h"
#include "libreplay/os/signals.h"
#include "libreplay/os/status.h"
#include "libreplay/os/sync.h"
#include "libreplay/mpi/expect.h"
#include "libreplay/mpi/wait.h"
#include "libreplay/stop.h"
#include "libshim/core/help.h"
#include "libshim/os/risk.h"
#include "libshim/files/state.h"

/* For a thread that is ending the rank outside any call. Another that is in MPI makes progress by
 * itself, and unless the rank is threaded must not get company. */
static bool take_over_mpi(void)
{
    if (shim.threaded)
        return true;
    shim_help_keep_out();
    return shim.status->activity.state != ACTIVITY_INSIDE;
}

static void catch_up(void)
{
    shim_thread.call = &(Call){0};
    if (shim.has_batches)
        replay_window_catch_up();
    shim_thread.call = NULL;
}

/* A rank that exits without MPI_Finalize is held only once the libraries' destructors have run, and
 * MPI may not survive those. So it first gives the others a moment to get what they need of it. */
static void serve_others(void)
{
    enum { NAP_MICROSECONDS = 500, NAPS_PER_LOOK = 200, MOST_NAPS = 10 * NAPS_PER_LOOK };
    if (!replayer.supervised || !shim_dispatch_is_enabled() || shim_thread.call ||
        shim_thread.interrupts_mpi || shim.status->finalized || !take_over_mpi())
        return;
    catch_up();
    if (!replay_log_is_over() || (!shim.threaded && shim_thread.name != 0))
        return;
    shim_thread.call = &(Call){0};
    uint64_t progress = 0;
    for (int naps = 1; naps < MOST_NAPS && !replay_log_all_are_finishing() &&
                       (naps % NAPS_PER_LOOK || !replay_log_others_are_stuck(&progress));
         naps++) {
        shim_lock();
        replay_progress();
        shim_unlock();
        usleep(NAP_MICROSECONDS);
    }
    shim_thread.call = NULL;
}

/* Exit handlers of the program's may follow. */
static void serve_before_destructors(void)
{
    serve_others();
    shim_help_let_in();
}

void replay_ending_open(void)
{
    atexit(serve_before_destructors);
}

/* The message may hold addresses, so only the type must agree. */
void replay_exception(void)
{
    const char *recorded = replayer.file.status.ending.text;
    const char *text = shim.status->ending.text;
    size_t length = strcspn(text, ":");
    if (replayer.file.status.raised &&
        (length != strcspn(recorded, ":") || strncmp(text, recorded, length) != 0)) {
        shim_lock();
        replay_diverge(NULL, "It raised %s\n  The recorded rank raised %s", text, recorded);
    }
    replay_stop_here(STOP_FAILED);
}

/* The digest is only compared when no call was under way: a kill may have split its update. */
static void check_last_calls(void)
{
    const RankStatus *recorded = &replayer.file.status;
    if (replayer.head || replayer.polls_left || shim.status->folded < recorded->folded)
        replay_diverge(NULL, NULL);
    if (recorded->calls && recorded->activity.state != ACTIVITY_INSIDE &&
        recorded->digest != shim.status->digest)
        replay_diverge(NULL, "A late send or failed poll has had other arguments than it had.");
}

/* Gives the status that a supervisor would. */
static void exit_if_unfaithful(int code)
{
    uint32_t caveats = replayer.slot->caveats;
    replay_sync_exit_if_departed();
    if (code == 0 && caveats & CAVEAT_REDUCTION)
        replay_status_reject_result();
    if (code == 0 && (caveats & CAVEAT_SEND_BUFFER || control_tree_has_problems(&shim_files.tree)))
        _exit(EXIT_MPIRR);
}

static void on_process_exit(void)
{
    const Ending *recorded = &replayer.file.status.ending;
    if (!shim.exits_abruptly)
        fflush(NULL);
    shim_thread.call = &(Call){0};
    shim_lock();
    check_last_calls();
    if (!replay_log_was_killed() &&
        (recorded->kind != ENDING_EXIT || recorded->code != shim.status->ending.code))
        replay_diverge(NULL, NULL);
    if (replay_log_was_killed() && !shim.status->finalized && replayer.supervised)
        replay_stop(BOARD_PARKED);
    replay_signals_close();
    replay_clock_close();
    if (!replayer.supervised)
        exit_if_unfaithful(recorded->code);
    shim_unlock();
    shim_thread.call = NULL;
}

static bool is_released(void)
{
    return replayer.slot->release;
}

static void hold_with_progress(void)
{
    replay_hold(true);
}

/* The rank is held so that the launcher does not kill the others before they get as far as they
 * did. MPI is not to be trusted after a crash inside it. */
void replay_ending(bool certain)
{
    const Ending *ending = &shim.status->ending;
    const Ending *recorded = &replayer.file.status.ending;
    Call *call = shim_thread.call;
    bool is_usable = !call && take_over_mpi();
    if (ending->kind == recorded->kind && ending->code == recorded->code &&
        ending->kind != ENDING_KILLED) {
        if (shim.threaded)
            replay_await_others();
        if (is_usable)
            catch_up();
        replay_sync_finish(certain);
    }
    bool is_own_doing = ending->code == SIGKILL || (certain && shim_thread.has_been_signalled);
    if (ending->kind == ENDING_KILLED && is_own_doing && replayer.supervised &&
        replay_log_was_killed() && replay_log_is_over()) {
        replay_announce(BOARD_PARKED);
        shim_thread.call = &(Call){0};
        replay_hold(is_usable);
    }
    if (ending->kind == ENDING_KILLED ||
        (!certain && (recorded->kind != ENDING_CRASH || replayer.head)))
        return;
    if (ending->kind == ENDING_EXIT && !call)
        on_process_exit();
    if (!format_status_failed(shim.status)) {
        replay_observers_finish();
        replayer.slot->state = BOARD_FINISHED;
        return;
    }

    replay_announce(BOARD_FAILED);
    shim_thread.call = &(Call){0};
    if (replayer.supervised && is_usable &&
        (ending->kind == ENDING_CRASH || ending->kind == ENDING_EXIT)) {
        shim_risk_run(hold_with_progress, is_released);
        replay_hold(false);
    } else if (replayer.supervised)
        replay_hold(is_usable || ending->kind == ENDING_ABORT);
    else if (ending->kind != recorded->kind || ending->code != recorded->code ||
             (!shim.threaded && ending->calls != recorded->calls))
        replay_diverge(NULL, NULL);
    shim_thread.call = call;
}
