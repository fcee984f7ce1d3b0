#include "libshim/mpi/request.h"

#include <stdlib.h>

#include "libshim/mpi/plain.h"
#include "libshim/mpi/result.h"

void shim_request_grow(size_t size)
{
    RequestTable old = shim_mpi.requests;
    shim_mpi.requests.spares = base_alloc(1, size);
    if (++shim_mpi.requests.count <= old.mask / 2)
        return;
    shim_mpi.requests.mask = 2 * old.mask + 1;
    shim_mpi.requests.buckets = base_alloc(shim_mpi.requests.mask + 1, sizeof(Request *));
    for (size_t i = 0; i <= old.mask; i++) {
        for (Request *request = old.buckets[i], *next; request; request = next) {
            next = request->next;
            shim_request_insert(request);
        }
    }
    if (old.buckets != shim_mpi.first_buckets)
        free(old.buckets);
}

void *shim_request_track_persistent(Call *call, size_t size)
{
    Shape shape = format_call_info(call->id)->shape;
    Event event = shim_plain_event(call);
    Need need = shim_plain_need(&event);
    Message message = {0};
    if (shape != SHAPE_PERSISTENT) {
        message = shim_message(call);
        need.kind = shape == SHAPE_SEND_INIT ? NEED_SEND : NEED_RECEIVE;
    }
    Comm *comm = shim_comm(HANDLE(MPI_Comm, *shim_call_arg(call, 'c')));
    Request *request = shim_request_track(shim_plain_request(call), comm, need, size);
    memset(request + 1, 0, size - sizeof *request);
    request->persistent = true;
    request->active = false;
    request->message = message;
    shim_message_hold_type(&request->message);
    return request;
}

void shim_request_drop_persistent(Request *request)
{
    shim_message_drop_type(&request->message);
    shim_result_freed(request->handle);
}

int shim_request_start(MPI_Request *handle, Request *request)
{
    int result = REAL(MPI_Start)(handle);
    if (result != MPI_SUCCESS || !request)
        return result;
    request->active = true;
    if (*handle != request->handle) {
        shim_request_remove(request);
        request->handle = *handle;
        shim_request_insert(request);
    }
    return result;
}

Event shim_request_start_event(const Call *call, const Request *request)
{
    Shape shape = request ? format_call_info(request->need.call)->shape : SHAPE_PERSISTENT;
    if (shape == SHAPE_RECV_INIT)
        return shim_message_event(call, EVENT_POST, request->comm, &request->message);
    if (shape != SHAPE_SEND_INIT)
        return (Event){.kind = EVENT_CALL,
                       .call = call->id,
                       .comm = request ? request->comm->number : COMM_ID_NONE,
                       .peer = WILDCARD};
    Event event = shim_message_event(call, EVENT_SEND, request->comm, &request->message);
    event.bytes = shim_message_bytes(&request->message);
    return event;
}

Need shim_request_need(MPI_Request handle)
{
    const Request *request = shim_request(handle);
    const NeedHint *hint = shim_request_hint(handle);
    if (request)
        return request->need;
    return hint->handle == handle ? hint->need : (Need){.kind = NEED_OTHER, .peer = WILDCARD};
}
