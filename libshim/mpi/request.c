#include "libshim/mpi/request.h"

#include <stdlib.h>

#include "libshim/mpi/plain.h"

static Request *first_buckets[256];

RequestTable shim_requests = {.buckets = first_buckets, .mask = COUNT_OF(first_buckets) - 1};
NeedHint shim_need_hints[1024];

void shim_request_grow(size_t size)
{
    RequestTable old = shim_requests;
    shim_requests.spares = log_alloc(1, size);
    if (++shim_requests.count <= old.mask / 2)
        return;
    shim_requests.mask = 2 * old.mask + 1;
    shim_requests.buckets = log_alloc(shim_requests.mask + 1, sizeof(Request *));
    for (size_t i = 0; i <= old.mask; i++) {
        for (Request *request = old.buckets[i], *next; request; request = next) {
            next = request->next;
            shim_request_insert(request);
        }
    }
    if (old.buckets != first_buckets)
        free(old.buckets);
}

static bool holds_type(const Request *request)
{
    return request->message.count > 0 && !shim_type_plain_size(request->message.type);
}

void *shim_request_track_persistent(Call *call, size_t size)
{
    Shape shape = log_call_info(call->id)->shape;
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

    /* The program may free its datatype. MPI_Type_dup would run its attribute callbacks. */
    if (holds_type(request)) {
        REAL(MPI_Type_contiguous)(1, message.type, &request->message.type);
        REAL(MPI_Type_commit)(&request->message.type);
    }
    return request;
}

void shim_request_drop_type(Request *request)
{
    if (holds_type(request))
        REAL(MPI_Type_free)(&request->message.type);
}

int shim_request_start(MPI_Request *handle, Request *request)
{
    int result = REAL(MPI_Start)(handle);
    if (result != MPI_SUCCESS || !request)
        return result;
    request->active = true;
    if (*handle != request->handle) {
        *shim_request_link(request->handle) = request->next;
        request->handle = *handle;
        shim_request_insert(request);
    }
    return result;
}

Event shim_request_start_event(const Call *call, const Request *request)
{
    Shape shape = request ? log_call_info(request->need.call)->shape : SHAPE_PERSISTENT;
    if (shape == SHAPE_RECV_INIT)
        return shim_message_event(call, EVENT_POST, request->comm, &request->message);
    if (shape != SHAPE_SEND_INIT)
        return (Event){.kind = EVENT_CALL,
                       .call = call->id,
                       .comm = request ? request->comm->number : LOG_COMM_NONE,
                       .peer = LOG_ANY};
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
    return hint->handle == handle ? hint->need : (Need){.kind = NEED_OTHER, .peer = LOG_ANY};
}
