#include "librecord/steer/call.h"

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

static void read_completion(SteeredCall *steered)
{
    const Completion *completion = &steered->completion;
    shim_completion_read(steered->call, &steered->completion);
    if (shim_completion_is_malformed(completion))
        return;
    for (int i = 0; i < completion->count && !steered->completes; i++)
        steered->completes = steer_request_is_active(completion->requests[i]);
    steered->polls = steered->completes && !completion->blocks;
}

void steer_call_read(Call *call, SteeredCall *steered)
{
    *steered = (SteeredCall){
        .call = call, .shape = format_call_info(call->id)->shape, .source = CHOICE_NO_SOURCE};
    Message sent;
    Probe probe;
    switch (steered->shape) {
    case SHAPE_RECV:
    case SHAPE_IRECV:
        steered->wanted = shim_message(call);
        break;
    case SHAPE_SENDRECV:
        shim_message_pair(call, &sent, &steered->wanted);
        break;
    case SHAPE_PROBE:
        probe = shim_probe_read(call);
        steered->wanted = probe.wanted;
        steered->flag = probe.flag;
        break;
    case SHAPE_COMPLETE:
    case SHAPE_PEEK:
        read_completion(steered);
        return;
    case SHAPE_CANCEL:
        steered->cancelled = shim_pointer(call->args[0]);
        if (steered->cancelled && !shim_request(*steered->cancelled))
            steered->cancelled = NULL;
        return;
    default:
        return;
    }
    steered->receives = steered->wanted.peer != MPI_PROC_NULL &&
                        shim_comm(steered->wanted.comm)->number != COMM_ID_NONE;
    steered->polls = steered->receives && steered->flag;
}

int steer_call_probe(const SteeredCall *steered, int source)
{
    Raised raised = shim_thread.raised;
    MPI_Status status;
    int found = false;
    int result =
        REAL(MPI_Iprobe)(source, steered->wanted.tag, steered->wanted.comm, &found, &status);
    shim_thread.raised = raised;
    return result == MPI_SUCCESS && found ? status.MPI_SOURCE : CHOICE_NO_SOURCE;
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
bool steer_call_progress(const SteeredCall *steered)
{
    if (steered->receives)
        steer_call_probe(steered, steered->wanted.peer);
    if (steered->cancelled)
        steer_request_is_complete(*steered->cancelled);
    for (int i = 0; steered->completes && i < steered->completion.count; i++) {
        MPI_Request handle = steered->completion.requests[i];
        if (steer_request_is_active(handle) && !steer_request_is_complete(handle))
            break;
    }
    return false;
}

uint64_t steer_now(void)
{
    return base_now(CLOCK_MONOTONIC);
}

bool steer_hold(const SteeredCall *steered, bool (*ready)(const SteeredCall *), uint64_t limit)
{
    if (ready && ready(steered))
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
        is_ready = ready && ready(steered);
    }

    shim.status->calls++;
    activity->call = steered->call->id;
    activity->state = ACTIVITY_INSIDE;
    return is_ready;
}
