/* Every way in which a replaying rank waits. Each keeps MPI's progress going. */
#ifndef LIBREPLAY_MPI_WAIT_H
#define LIBREPLAY_MPI_WAIT_H

#include "libreplay/idle.h"
#include "libreplay/mpi/handlers.h"

void replay_progress(void);

/* One round of waiting for something other than MPI. `tries` counts them from 1. */
void replay_pause(uint64_t tries);

/* The same after a fruitless poll of MPI. */
HOT void replay_retry(uint64_t tries, const Need *need)
{
    if (tries == 1)
        shim_need(*need);
    else if (tries % 64 == 0)
        replay_progress();
    replay_idle(tries);
}

/* One try at completing a request, or if it `peeks`, at seeing it complete. */
HOT bool replay_test(MPI_Request *handle, bool peeks, MPI_Status *status, int *result)
{
    int done = false;
    if (status == MPI_STATUS_IGNORE && shim_request_is_shared(*handle)) {
        *handle = peeks ? *handle : MPI_REQUEST_NULL;
        *result = MPI_SUCCESS;
        return true;
    }
    *result = peeks ? REAL(MPI_Request_get_status)(*handle, &done, status)
                    : REAL(MPI_Test)(handle, &done, status);
    return done || *result != MPI_SUCCESS;
}

HOT int replay_wait(MPI_Request *handle, bool peeks, MPI_Status *status, const Need *need)
{
    int result;
    for (uint64_t tries = 1; !replay_test(handle, peeks, status, &result); tries++)
        replay_retry(tries, need);
    return result;
}

/* Runs the real call, which may block. */
int replay_forward(const Call *call);

/* Puts the rank in BOARD_PARKED, BOARD_FAILED or BOARD_DIVERGED, and goes on. */
void replay_announce(BoardState state);

/* Stays until the supervisor releases the rank. Makes progress only if MPI `is_usable`. */
void replay_hold(bool is_usable);

/* Parks the rank, or stops one that has diverged. */
_Noreturn void replay_stop(BoardState state);

/* For a thread that has nothing left to do, in a rank that is going to end by itself. */
_Noreturn void replay_linger(void);

#endif
