#include "libshim/mpi/progress.h"

/* A generalized request that never completes: testing it makes progress and nothing else. */
static MPI_Request idler;
static bool has_idler;

/* The requests that were added, and room for the idler, which keeps MPI_Testall from freeing any.
 */
static MPI_Request *tested;
static size_t tested_capacity;
size_t shim_progress_count;

void shim_progress_add(MPI_Request handle)
{
    tested = base_reserve(tested, &tested_capacity, shim_progress_count + 2, sizeof(MPI_Request));
    tested[shim_progress_count++] = handle;
}

void shim_progress_remove_slowly(MPI_Request handle)
{
    for (size_t i = 0; i < shim_progress_count; i++) {
        if (tested[i] == handle) {
            tested[i] = tested[--shim_progress_count];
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
    if (!shim_progress_count) {
        REAL(MPI_Test)(&idler, &done, MPI_STATUS_IGNORE);
        return;
    }
    tested[shim_progress_count] = idler;
    REAL_WORDS(MPI_Testall, shim_progress_count + 1, (Word)tested, (Word)&done,
               (Word)MPI_STATUSES_IGNORE);
}

void shim_progress_close(void)
{
    if (has_idler) {
        REAL(MPI_Grequest_complete)(idler);
        REAL(MPI_Request_free)(&idler);
    }
    has_idler = false;
    shim_progress_count = 0;
}
