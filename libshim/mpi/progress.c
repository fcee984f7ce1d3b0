#include "libshim/mpi/progress.h"

void shim_progress_add(MPI_Request handle)
{
    shim_mpi.progress.tested = base_reserve(shim_mpi.progress.tested, &shim_mpi.progress.capacity,
                                            shim_mpi.progress.count + 2, sizeof(MPI_Request));
    shim_mpi.progress.tested[shim_mpi.progress.count++] = handle;
}

void shim_progress_remove_slowly(MPI_Request handle)
{
    for (size_t i = 0; i < shim_mpi.progress.count; i++) {
        if (shim_mpi.progress.tested[i] == handle) {
            shim_mpi.progress.tested[i] = shim_mpi.progress.tested[--shim_mpi.progress.count];
            return;
        }
    }
}

static int query_nothing(void *state, MPI_Status *status)
{
    (void)state;
    (void)status;
    return MPI_SUCCESS;
}

static int free_nothing(void *state)
{
    (void)state;
    return MPI_SUCCESS;
}

static int cancel_nothing(void *state, int complete)
{
    (void)complete;
    return free_nothing(state);
}

MPI_Request shim_progress_make_dummy(void)
{
    MPI_Request request;
    REAL(MPI_Grequest_start)(query_nothing, free_nothing, cancel_nothing, NULL, &request);
    return request;
}

void shim_progress(void)
{
    if (!shim_mpi.progress.has_dummy)
        shim_mpi.progress.dummy = shim_progress_make_dummy();
    shim_mpi.progress.has_dummy = true;
    int done;
    if (!shim_mpi.progress.count) {
        REAL(MPI_Test)(&shim_mpi.progress.dummy, &done, MPI_STATUS_IGNORE);
        return;
    }
    shim_mpi.progress.tested[shim_mpi.progress.count] = shim_mpi.progress.dummy;
    REAL_WORDS(MPI_Testall, shim_mpi.progress.count + 1, (Word)shim_mpi.progress.tested,
               (Word)&done, (Word)MPI_STATUSES_IGNORE);
}

void shim_progress_close(void)
{
    if (shim_mpi.progress.has_dummy) {
        REAL(MPI_Grequest_complete)(shim_mpi.progress.dummy);
        REAL(MPI_Request_free)(&shim_mpi.progress.dummy);
    }
    shim_mpi.progress.has_dummy = false;
    shim_mpi.progress.count = 0;
}
