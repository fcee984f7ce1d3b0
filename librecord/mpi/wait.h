/* Runs the real Wait, Test or Request_get_status call, and keeps the thread's needs up to date
 * while it lasts, so that a hang can be explained from the record alone. */
#ifndef LIBRECORD_MPI_WAIT_H
#define LIBRECORD_MPI_WAIT_H

#include "libshim/mpi/completion.h"

int record_wait(const Completion *completion, MPI_Status *statuses);

bool record_wait_goes_on(const Completion *completion, int first, uint64_t tries);

/* For a wait for all the requests: waits for the send or receive at `index`, and leaves it as it
 * is. False if it or a later one has failed, which is for the program's own call to raise. */
HOT bool record_wait_for(const Completion *completion, int index, MPI_Request handle,
                         MPI_Status *status)
{
    enum { QUICK_TRIES = 64 }; /* most waits are too short to be worth listing needs for */
    for (uint64_t tries = 1;; tries++) {
        int done;
        status->MPI_ERROR = MPI_SUCCESS;
        if (UNLIKELY(REAL(MPI_Request_get_status)(handle, &done, status) != MPI_SUCCESS)) {
            shim_thread.raised.pending = false;
            return false;
        }
        if (LIKELY(done))
            return status->MPI_ERROR == MPI_SUCCESS;
        if (tries >= QUICK_TRIES && !record_wait_goes_on(completion, index, tries))
            return false;
    }
}

/* After a poll has failed. */
void record_wait_missed(const Completion *completion);

#endif
