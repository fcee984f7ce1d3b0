/* Sends, blocking or not. */
#include "librecord/mpi/handlers.h"

/* The order of threads' sends is that of their starts, so only the wait may be left unlocked. */
static COLD int send_in_two_steps(Call *call)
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
    shim_unlock();
    result = REAL(MPI_Wait)(&request, MPI_STATUS_IGNORE);
    shim_lock();
    return result;
}

int record_send(Call *call)
{
    Message message = shim_message(call);
    Event event = shim_message_event(call, EVENT_SEND, shim_comm(message.comm), &message);
    Need need = shim_event_need(&event, NEED_SEND);
    bool blocks = !(shim_binding->traits[call->id] & TRAIT_REQUEST);
    if (blocks) {
        shim_need(need);
        if (UNLIKELY(shim.threaded))
            return send_in_two_steps(call);
    }
    int result = shim_forward_short(call);
    if (UNLIKELY(result != MPI_SUCCESS))
        return record_refusal(call, result);
    if (!blocks) {
        MPI_Request handle = *(MPI_Request *)shim_pointer(call->args[6]);
        if (!shim_request_is_shared(handle))
            *shim_request_hint(handle) = (NeedHint){handle, need};
    }
    event.bytes = shim_message_bytes(&message);
    record_log_send(event, record_checksum(&message));
    return result;
}
