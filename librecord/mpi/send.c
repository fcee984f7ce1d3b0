/* Sends, blocking or not. */
#include "librecord/mpi/handlers.h"

/* The order of threads' sends is that of their starts, so only the wait may be left unlocked. */
static int send_in_two_steps(Call *call)
{
    Message message = shim_message(call);
    Event event = shim_message_event(call, EVENT_SEND, shim_comm(message.comm), &message);
    uint8_t traits = shim_binding->traits[call->id];
    CallId mode = traits & TRAIT_BUFFERED ? CALL_MPI_Ibsend : CALL_MPI_Isend;
    MPI_Request request;
    int result =
        shim_message_start(traits & TRAIT_SYNCHRONOUS ? CALL_MPI_Issend : mode, &message, &request);
    if (result != MPI_SUCCESS)
        return record_refusal(call, result);
    event.bytes = shim_message_bytes(&message);
    record_log_send(event, record_checksum(&message));
    if (shim_request_is_shared(request))
        return result;
    shim_unlock();
    result = REAL(MPI_Wait)(&request, MPI_STATUS_IGNORE);
    shim_lock();
    return result;
}

HOT int send_and_wait(Call *call)
{
    Message message = shim_message(call);
    Event event = shim_message_event(call, EVENT_SEND, shim_comm(message.comm), &message);
    shim_need(shim_event_need(&event, NEED_SEND));
    if (UNLIKELY(shim.threaded))
        return send_in_two_steps(call);
    int result = shim_forward_short(call);
    if (UNLIKELY(result != MPI_SUCCESS))
        return record_refusal(call, result);
    event.bytes = shim_message_bytes(&message);
    record_log_send(event, record_checksum(&message));
    return result;
}

HOT int start_send(Call *call)
{
    int result = shim_forward_short(call);
    if (UNLIKELY(result != MPI_SUCCESS))
        return record_refusal(call, result);
    Message message = shim_message(call);
    Event event = shim_message_event(call, EVENT_SEND, shim_comm(message.comm), &message);
    MPI_Request handle = *(MPI_Request *)shim_pointer(call->args[6]);
    if (!shim_request_is_shared(handle))
        *shim_request_hint(handle) = (NeedHint){handle, shim_event_need(&event, NEED_SEND)};
    event.bytes = shim_message_bytes(&message);
    record_log_send(event, record_checksum(&message));
    return MPI_SUCCESS;
}

int record_send(Call *call)
{
    return shim_binding->traits[call->id] & TRAIT_REQUEST ? start_send(call) : send_and_wait(call);
}

SHORTCUT(MPI_Send, send_and_wait(call))
SHORTCUT(MPI_Isend, start_send(call))
