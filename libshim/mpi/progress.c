#include "libshim/mpi/progress.h"

/* A generalized request that never completes: testing it makes progress and nothing else. */
static MPI_Request idler;
static bool has_idler;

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

MPI_Request shim_progress_make_idler(void)
{
    MPI_Request request;
    REAL(MPI_Grequest_start)(query_nothing, free_nothing, cancel_nothing, NULL, &request);
    return request;
}

void shim_progress(void)
{
    if (!has_idler)
        idler = shim_progress_make_idler();
    has_idler = true;
    int done;
    REAL(MPI_Test)(&idler, &done, MPI_STATUS_IGNORE);
}

void shim_progress_close(void)
{
    if (has_idler) {
        REAL(MPI_Grequest_complete)(idler);
        REAL(MPI_Request_free)(&idler);
    }
    has_idler = false;
}
