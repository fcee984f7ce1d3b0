#include "librecord/steer/turn.h"

#include <sys/param.h>
#include <time.h>

#include "librecord/mpi/inner.h"
#include "libshim/mpi/probe.h"
#include "libbase/now.h"

enum { FIRST_NAP = 20000, LONGEST_NAP = MILLISECOND };

_Thread_local uint16_t steer_previous_call;

bool steer_request_is_active(MPI_Request handle)
{
    return shim_request_is_active(handle, shim_request(handle));
}

static void read_completion(Turn *turn)
{
    const Completion *completion = &turn->completion;
    shim_completion_read(turn->call, &turn->completion);
    if (shim_completion_is_malformed(completion))
        return;
    for (int i = 0; i < completion->count && !turn->completes; i++)
        turn->completes = steer_request_is_active(completion->requests[i]);
    turn->polls = turn->completes && !completion->blocks;
}

void steer_turn_read(Call *call, Turn *turn)
{
    *turn =
        (Turn){.call = call, .shape = format_call_info(call->id)->shape, .source = MOVE_NO_SOURCE};
    Message sent;
    Probe probe;
    switch (turn->shape) {
    case SHAPE_RECV:
    case SHAPE_IRECV:
        turn->wanted = shim_message(call);
        break;
    case SHAPE_SENDRECV:
        shim_message_pair(call, &sent, &turn->wanted);
        break;
    case SHAPE_PROBE:
        probe = shim_probe_read(call);
        turn->wanted = probe.wanted;
        turn->flag = probe.flag;
        break;
    case SHAPE_COMPLETE:
    case SHAPE_PEEK:
        read_completion(turn);
        return;
    case SHAPE_CANCEL:
        turn->cancelled = shim_pointer(call->args[0]);
        if (turn->cancelled && !shim_request(*turn->cancelled))
            turn->cancelled = NULL;
        return;
    default:
        return;
    }
    turn->receives =
        turn->wanted.peer != MPI_PROC_NULL && shim_comm(turn->wanted.comm)->number != LOG_COMM_NONE;
    turn->polls = turn->receives && turn->flag;
}

int steer_turn_probe(const Turn *turn, int source)
{
    Raised raised = shim_thread.raised;
    MPI_Status status;
    int found = false;
    int result = REAL(MPI_Iprobe)(source, turn->wanted.tag, turn->wanted.comm, &found, &status);
    shim_thread.raised = raised;
    return result == MPI_SUCCESS && found ? status.MPI_SOURCE : MOVE_NO_SOURCE;
}

/* Asking about a generalized request would run the program's callback, and asking about a
 * persistent collective may deactivate it. */
bool steer_request_is_complete(MPI_Request handle)
{
    CallId maker = shim_request_need(handle).call;
    const RecordRequest *request = shim_request(handle);
    if (maker == CALL_MPI_Grequest_start || format_call_info(maker)->shape == SHAPE_PERSISTENT)
        return false;
    if (request)
        handle = record_real_handle(request);
    Raised raised = shim_thread.raised;
    MPI_Status status;
    int done = false;
    int result = REAL(MPI_Request_get_status)(handle, &done, &status);
    shim_thread.raised = raised;
    return done || result != MPI_SUCCESS;
}

/* MPI makes progress only when it cannot answer at once. */
bool steer_turn_progress(const Turn *turn)
{
    if (turn->receives)
        steer_turn_probe(turn, turn->wanted.peer);
    if (turn->cancelled)
        steer_request_is_complete(*turn->cancelled);
    for (int i = 0; turn->completes && i < turn->completion.count; i++) {
        MPI_Request handle = turn->completion.requests[i];
        if (steer_request_is_active(handle) && !steer_request_is_complete(handle))
            break;
    }
    return false;
}

uint64_t steer_now(void)
{
    return base_now(CLOCK_MONOTONIC);
}

bool steer_hold(const Turn *turn, bool (*ready)(const Turn *), uint64_t limit)
{
    if (ready && ready(turn))
        return true;
    Activity *activity = shim_activity();
    activity->state = ACTIVITY_RETURNED;
    activity->call = steer_previous_call;
    shim.status->calls--;

    bool is_ready = false;
    uint64_t end = steer_now() + limit;
    for (long nap = FIRST_NAP; !is_ready && steer_now() < end; nap = MIN(2 * nap, LONGEST_NAP)) {
        shim_unlock();
        nanosleep(&(struct timespec){.tv_nsec = nap}, NULL);
        shim_lock();
        is_ready = ready && ready(turn);
    }

    shim.status->calls++;
    activity->call = turn->call->id;
    activity->state = ACTIVITY_INSIDE;
    return is_ready;
}
