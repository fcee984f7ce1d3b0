/* What can be done to a request besides completing it. */
#include "libreplay/mpi/expect.h"
#include "libreplay/mpi/wait.h"
#include "libshim/mpi/plain.h"
#include "libshim/mpi/progress.h"

int replay_persistent(Call *call)
{
    int result = replay_plain(call);
    if (result != MPI_SUCCESS)
        return result;
    shim_request_track_persistent(call, sizeof(ReplayRequest));
    if (format_call_info(call->id)->shape == SHAPE_PERSISTENT)
        shim_result_end(call, shim_result_begin(call));
    return result;
}

static int start_one(Call *call, MPI_Request *handle)
{
    ReplayRequest *request = shim_request(*handle);
    Request *base = request ? &request->base : NULL;
    Event event = shim_request_start_event(call, base);
    if (replay_is_refusal(call))
        return replay_refusal(call, replayer.head->index);
    if (!request || event.kind == EVENT_CALL) {
        replay_expect(call, &event);
        replay_log_consume();
        shim_result_prepare(*handle);
        shim_result_started(call, *handle);
        return shim_request_start(handle, base);
    }
    if (event.kind == EVENT_POST)
        return replay_post(call, &event, &base->message, handle, request);
    request->forcing = FORCING_SEND;
    base->active = true;
    int result = replay_dispatch_send(call, &event, &base->message,
                                      replay_send_options(base->need.call), &request->buffered);
    if (result == MPI_SUCCESS)
        replay_ownership_begin(&request->owned, call, &base->message, event.bytes);
    return result;
}

int replay_start(Call *call)
{
    int count = call->id == CALL_MPI_Start ? 1 : (int)call->args[0];
    MPI_Request *handles = shim_pointer(call->args[call->id != CALL_MPI_Start]);
    if (count <= 0 || !handles)
        return replay_plain(call);
    int result = MPI_SUCCESS;
    for (int i = 0; i < count && result == MPI_SUCCESS; i++)
        result = start_one(call, &handles[i]);
    return result;
}

static ReplayRequest *expect_request_call(Call *call)
{
    Event event = shim_plain_event(call);
    replay_expect(call, &event);
    replay_log_consume();
    const MPI_Request *handle = shim_pointer(call->args[0]);
    return handle ? shim_request(*handle) : NULL;
}

/* A receive that was cancelled is parked already, and one that was not must not be now. */
int replay_cancel(Call *call)
{
    const ReplayRequest *request = expect_request_call(call);
    return request && request->forcing != FORCING_NONE ? MPI_SUCCESS : shim_forward_short(call);
}

int replay_request_free(Call *call)
{
    ReplayRequest *request = expect_request_call(call);
    if (call->args[0])
        shim_progress_remove(*(MPI_Request *)shim_pointer(call->args[0]));
    if (!request)
        return shim_forward_short(call);
    Forcing forcing = request->base.active ? request->forcing : FORCING_NONE;
    if (request->owned.bytes)
        replay_ownership_end(&request->owned, NULL);
    if (forcing == FORCING_SEND)
        shim_buffered_abandon(request->buffered);
    else if (forcing == FORCING_SENT)
        replay_send_return_stand_in(request->base.handle);
    else if (forcing != FORCING_NONE)
        REAL(MPI_Request_free)(&request->inner);
    bool persistent = request->base.persistent;
    shim_request_forget(&request->base);
    if (persistent)
        return shim_forward_short(call);
    *(MPI_Request *)shim_pointer(call->args[0]) = MPI_REQUEST_NULL;
    return MPI_SUCCESS;
}

int replay_parrived(Call *call)
{
    Event event = {.kind = EVENT_COMPLETE, .call = call->id, .tag = (int)call->args[1]};
    int *arrived = shim_pointer(call->args[2]);
    *arrived = false;
    if (replay_miss(call, &event))
        return MPI_SUCCESS;
    const Event *head = replay_next(call, &event);
    if (head->tag != event.tag)
        replay_diverge(&event, "It asks about partition %d, and did about %d.", event.tag,
                       head->tag);
    Need need = shim_request_need(HANDLE(MPI_Request, call->args[0]));
    int result;
    for (uint64_t tries = 1; (result = shim_forward_short(call)) == MPI_SUCCESS && !*arrived;)
        replay_retry(tries++, &need);
    replay_log_consume();
    return result;
}
