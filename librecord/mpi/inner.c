#include "librecord/mpi/inner.h"

/* The releases of MPICH that have the plural forms of the call are taken to have its fault. */
static bool asking_deactivates(void)
{
#ifndef OPEN_MPI
    return shim_binding->real[CALL_MPI_Request_get_status_any] != NULL;
#else
    return false;
#endif
}

void record_inner_choose(RecordRequest *request)
{
    const Request *base = &request->base;
    request->has_inner = asking_deactivates() && base->message.peer != MPI_PROC_NULL &&
                         format_call_info(base->need.call)->shape != SHAPE_PERSISTENT;
    request->inner = MPI_REQUEST_NULL;
    recorder.uses_inner |= request->has_inner;
}

int record_inner_start(RecordRequest *request)
{
    if (request->base.active) {
        REAL(MPI_Comm_call_errhandler)(request->base.comm->handle, MPI_ERR_REQUEST);
        return MPI_ERR_REQUEST;
    }
    uint8_t traits = shim_binding->traits[request->base.need.call];
    CallId mode = request->base.need.kind == NEED_RECEIVE ? CALL_MPI_Irecv
                  : traits & TRAIT_SYNCHRONOUS            ? CALL_MPI_Issend
                  : traits & TRAIT_BUFFERED               ? CALL_MPI_Ibsend
                                                          : CALL_MPI_Isend;
    int result = shim_message_start(mode, &request->base.message, &request->inner);
    request->base.active = result == MPI_SUCCESS;
    return result;
}

void record_inner_free(RecordRequest *request)
{
    if (record_has_inner(request) && request->inner != MPI_REQUEST_NULL)
        REAL(MPI_Request_free)(&request->inner);
}

void record_inner_insert(Call *call, const Completion *completion, const MPI_Request *handles)
{
    for (int i = 0; i < completion->count; i++) {
        const RecordRequest *request = shim_request(handles[i]);
        if (!record_has_inner(request))
            continue;
        completion->requests[i] = request->inner;
        *shim_request_hint(request->inner) = (NeedHint){request->inner, request->base.need};
    }
    if (call->id == CALL_MPI_Request_get_status)
        call->args[0] = WORD(completion->requests[0]);
}

void record_inner_withdraw(const Completion *completion, const MPI_Request *handles)
{
    for (int i = 0; i < completion->count; i++) {
        RecordRequest *request = shim_request(handles[i]);
        if (!record_has_inner(request))
            continue;
        request->inner = completion->requests[i];
        completion->requests[i] = handles[i];
    }
}
