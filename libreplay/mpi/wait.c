#include "libreplay/mpi/wait.h"

#include <inttypes.h>
#include <unistd.h>

#include "libreplay/mpi/nudge.h"
#include "libreplay/stop.h"
#include "libshim/core/help.h"
#include "libshim/mpi/progress.h"

enum { HOLD_MICROSECONDS = 500 };

void replay_progress(void)
{
    if (shim_mpi.world.users == 0)
        return;
    shim_progress();
    shim_buffered_tidy();
    replay_nudge();
}

void replay_pause(uint64_t tries)
{
    replay_progress();
    replay_idle(tries);
}

int replay_forward(const Call *call)
{
    replay_idle_enter_library();
    int result = shim_forward_unlocked(call);
    replay_idle_leave_library();
    return result;
}

void replay_announce(BoardState state)
{
    BoardSlot *slot = replayer.slot;
    if (slot->state != BOARD_RUNNING && (state == BOARD_PARKED || slot->state == BOARD_DIVERGED))
        return;
    replay_observers_finish();
    slot->exhausted |= state == BOARD_PARKED;
    slot->state = state;
    if (state == BOARD_PARKED && !replayer.supervised)
        base_remark("rank %d has reached the end of its record at call %" PRIu64
                    ", and waits there until it is killed",
                    shim_mpi.world.rank, shim.status->calls);

    /* A debugger has stopped at a signal already. */
    if (state != BOARD_FAILED)
        replay_stop_here(state == BOARD_PARKED ? STOP_PARKED : STOP_DIVERGED);
    else if (shim.status->ending.kind != ENDING_CRASH)
        replay_stop_here(STOP_FAILED);
}

void replay_hold(bool is_usable)
{
    shim_help_keep_out();
    while (!replayer.slot->release) {
        if (is_usable && !shim_thread.interrupts_mpi) {
            shim_lock();
            replay_progress();
        }
        shim_unlock();
        usleep(HOLD_MICROSECONDS);
    }
}

void replay_stop(BoardState state)
{
    replay_announce(state);
    if (replayer.supervised || state == BOARD_PARKED)
        replay_hold(true);
    _exit(state == BOARD_PARKED ? EXIT_HANG : EXIT_MPIRR);
}

void replay_linger(void)
{
    for (uint64_t tries = 1;; tries++)
        replay_pause(tries);
}
