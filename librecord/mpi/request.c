/* What can be done to a request besides completing it. */
#include "librecord/mpi/matches.h"
#include "librecord/mpi/inner.h"
#include "libshim/mpi/plain.h"
#include "libshim/mpi/progress.h"

int record_persistent(Call *call)
{
    int result = record_plain(call);
    if (result != MPI_SUCCESS)
        return result;
    recorder.has_persistent = true;
    record_inner_choose(shim_request_track_persistent(call, sizeof(RecordRequest)));
    if (format_call_info(call->id)->shape == SHAPE_PERSISTENT)
        shim_result_end(call, shim_result_begin(call));
    return result;
}

static int start_one(Call *call, MPI_Request *handle)
{
    RecordRequest *request = shim_request(*handle);
    Request *base = request ? &request->base : NULL;
    if (base && format_call_info(base->need.call)->shape == SHAPE_PERSISTENT)
        shim_result_prepare(*handle);
    int result =
        record_has_inner(request) ? record_inner_start(request) : shim_request_start(handle, base);
    if (result != MPI_SUCCESS)
        return record_refusal(call, result);

    Event event = shim_request_start_event(call, base);
    if (base && event.kind == EVENT_POST)
        record_post(event, base->comm, *handle, request);
    else if (base && event.kind == EVENT_SEND)
        record_log_send(event, record_checksum(&base->message));
    else
        record_log(event);
    if (event.kind == EVENT_CALL)
        shim_result_started(call, *handle);
    return result;
}

/* MPI looks at them all before it starts any. */
static bool are_persistent(const MPI_Request *handles, int count)
{
    for (int i = 0; i < count; i++) {
        const Request *request = shim_request(handles[i]);
        if (!request || !request->persistent)
            return false;
    }
    return true;
}

/* MPI_Startall may start them in any order; this makes it the array's. */
int record_start(Call *call)
{
    int count = call->id == CALL_MPI_Start ? 1 : (int)call->args[0];
    MPI_Request *handles = shim_pointer(call->args[call->id != CALL_MPI_Start]);
    if (count <= 0 || !handles)
        return record_plain(call);
    if (count > 1 && UNLIKELY(!are_persistent(handles, count)))
        return record_refusal(call, shim_forward_short(call));
    int result = MPI_SUCCESS;
    for (int i = 0; i < count && result == MPI_SUCCESS; i++)
        result = start_one(call, &handles[i]);
    return result;
}

static RecordRequest *request_of(const Call *call)
{
    const MPI_Request *handle = shim_pointer(call->args[0]);
    return handle ? shim_request(*handle) : NULL;
}

/* A replay must look ahead from a receive that names its source only if it may be cancelled. */
static void note_cancels(void)
{
    Meta meta = {0};
    format_meta_add_number(&meta, "cancels", 1);
    format_writer_add_meta(&recorder.writer, &meta);
    format_meta_free(&meta);
    recorder.cancels = true;
}

int record_cancel(Call *call)
{
    if (!recorder.cancels)
        note_cancels();
    RecordRequest *request = request_of(call);
    int result = record_has_inner(request) && request->base.active
                     ? REAL(MPI_Cancel)(&request->inner)
                     : shim_forward_short(call);
    if (result != MPI_SUCCESS)
        return record_refusal(call, result);
    if (request && request->posted)
        record_matches_cancelled(request);
    else
        recorder.cancels_sends = true;
    record_log(shim_plain_event(call));
    return result;
}

int record_request_free(Call *call)
{
    RecordRequest *request = request_of(call);
    if (request && request->posted) {
        record_matches_adopt(request);
        *(MPI_Request *)shim_pointer(call->args[0]) = MPI_REQUEST_NULL;
    } else {
        if (call->args[0])
            shim_progress_remove(*(MPI_Request *)shim_pointer(call->args[0]));
        int result = shim_forward_short(call);
        if (result != MPI_SUCCESS)
            return record_refusal(call, result);
        record_inner_free(request);
        if (request)
            shim_request_forget(&request->base);
    }
    record_log(shim_plain_event(call));
    return MPI_SUCCESS;
}

int record_parrived(Call *call)
{
    int result = shim_forward_short(call);
    if (result != MPI_SUCCESS)
        return record_refusal(call, result);
    Event event = {.kind = EVENT_COMPLETE, .call = call->id, .tag = (int)call->args[1]};
    if (*(int *)shim_pointer(call->args[2])) {
        record_log_outcome(event, true);
    } else {
        shim_need(shim_request_need(HANDLE(MPI_Request, call->args[0])));
        record_log_miss(call, &event);
    }
    return result;
}
