/* Calls that have no outcome to force. They are logged so that a replay can be checked. */
#include "libshim/mpi/plain.h"

#include "librecord/mpi/matches.h"
#include "libshim/mpi/buffered.h"
#include "libshim/mpi/comm_calls.h"
#include "libshim/mpi/layout.h"

int record_refusal(const Call *call, int result)
{
    record_log(shim_errors_event(call, result));
    return result;
}

void record_failure(const Call *call, int result)
{
    Event event = shim_errors_event(call, result);
    event.flags = FLAG_MORE;
    record_log(event);
}

int record_plain(Call *call)
{
    record_matches_poll();
    Event event = shim_plain_event(call);
    record_log(event);
    return shim_plain_run(call, &event);
}

int record_unreproduced(Call *call)
{
    record_log_warning(call->id);
    return record_plain(call);
}

static void log_member_event(Call *call, Event event)
{
    (void)call;
    record_log(event);
}

int record_comm_create(Call *call)
{
    if (format_call_info(call->id)->shape == SHAPE_COMM_CONNECT)
        record_log_warning(call->id);
    int result = record_plain(call);
    if (result == MPI_SUCCESS)
        shim_layout_keep(call);
    if (result == MPI_SUCCESS && shim_comm_was_made(call))
        shim_comm_adopt(call, COMM_ID_NONE, log_member_event);
    return result;
}

/* The operations that MPI would wait for may be on requests that only the recorder can complete. */
int record_comm_free(Call *call)
{
    const Comm *comm = shim_comm_awaited(call);
    while (comm && (shim_buffered_uses(comm->handle) || record_matches_hold(comm))) {
        shim_need((Need){NEED_OTHER, call->id, comm->number, WILDCARD, 0});
        record_matches_poll();
        shim_thread_yield();
    }
    return record_plain(call);
}
