#include "libreplay/mpi/arrival.h"

#include "libbase/now.h"
#include "libreplay/mpi/nudge.h"
#include "libreplay/mpi/wait.h"
#include "libshim/mpi/plain.h"

/* Nanoseconds for which the other ranks may stand still. They never come to a call that fails. */
static const uint64_t PATIENCE = 2000000000;

/* Under the rank's lock. */
static struct {
    bool is_on;
    MPI_Request *left; /* barriers that nobody waits for */
    size_t left_count, left_capacity;
} arrivals;

void replay_arrival_open(void)
{
#ifdef OPEN_MPI
    int all_are_threaded = shim_mpi.world.threaded;
    REAL(MPI_Allreduce)(MPI_IN_PLACE, &all_are_threaded, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    arrivals.is_on = all_are_threaded;
    if (arrivals.is_on)
        replay_nudge_open();
#endif
}

/* A window or a file has a communicator inside it. The leaders of MPI_Intercomm_create meet by
 * themselves. */
static bool makes_communicator(const Call *call)
{
    Shape shape = format_call_info(call->id)->shape;
    return shape == SHAPE_COMM_CREATE || shape == SHAPE_WIN_CREATE || shape == SHAPE_WIN_SHARE ||
           call->id == CALL_MPI_Intercomm_create || call->id == CALL_MPI_File_open;
}

static bool is_complete(MPI_Request *barrier)
{
    int done;
    return REAL(MPI_Test)(barrier, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS || done;
}

static bool await(MPI_Request *barrier, const Need *need)
{
    uint64_t progress = 0;
    uint64_t looked_at = base_now(CLOCK_MONOTONIC);
    for (uint64_t tries = 1; !is_complete(barrier); tries++) {
        replay_retry(tries, need);
        if (base_now(CLOCK_MONOTONIC) - looked_at < PATIENCE / 2)
            continue;
        looked_at = base_now(CLOCK_MONOTONIC);
        if (!replayer.supervised || replay_log_others_are_stuck(&progress))
            return false;
    }
    while (arrivals.left_count && is_complete(&arrivals.left[arrivals.left_count - 1]))
        arrivals.left_count--;
    return true;
}

void replay_arrival_await(Call *call, const Event *event)
{
    if (LIKELY(!arrivals.is_on) || !makes_communicator(call))
        return;
    if (shim_binding->traits[call->id] & TRAIT_REQUEST) {
        replay_nudge_arm();
        return;
    }
    const Comm *parent = shim_comm(HANDLE(MPI_Comm, *shim_call_arg(call, 'c')));
    MPI_Request barrier;
    if (parent->number == COMM_ID_NONE || parent->has_outsiders ||
        REAL(MPI_Ibarrier)(parent->handle, &barrier) != MPI_SUCCESS)
        return;
    Need need = shim_plain_need(event);
    if (shim.has_threads && replayer.head && await(&barrier, &need))
        return;
    arrivals.left = base_reserve(arrivals.left, &arrivals.left_capacity, arrivals.left_count + 1,
                                 sizeof(MPI_Request));
    arrivals.left[arrivals.left_count++] = barrier;
}
