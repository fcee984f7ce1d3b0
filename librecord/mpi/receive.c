/* Receives, blocking or not, and the calls that send and receive at once. */
#include "librecord/mpi/matches.h"
#include "librecord/mpi/settings.h"
#include "libshim/mpi/completion.h"
#include "libshim/mpi/buffered.h"

HOT void post(Event event, Comm *comm, MPI_Request handle, RecordRequest *request)
{
    if (UNLIKELY(event.peer == PEER_PROC_NULL)) {
        event.kind = EVENT_RECEIVE;
        event.flags |= FLAG_DIRECT;
    } else {
        if (!request)
            request = shim_request_track(handle, comm, shim_event_need(&event, NEED_RECEIVE),
                                         sizeof *request);
        request->posted = format_pending_post(&recorder.pending, event.comm, event.peer, event.tag);
        request->posted->pointer = request;
        request->watch = 0;
        request->observed = request->freed = false;
    }
    record_log(event);
}

void record_post(Event event, Comm *comm, MPI_Request handle, RecordRequest *request)
{
    post(event, comm, handle, request);
}

HOT int posted(Call *call, const Message *message, int result, const MPI_Request *handle)
{
    if (UNLIKELY(result != MPI_SUCCESS))
        return record_refusal(call, result);
    Comm *comm = shim_comm(message->comm);
    post(shim_message_event(call, EVENT_POST, comm, message), comm, *handle, NULL);
    record_settings_poll();
    return result;
}

HOT int handle_irecv(Call *call)
{
    int result = shim_forward_short(call);
    Message message = shim_message(call);
    return posted(call, &message, result, shim_pointer(call->args[6]));
}

int record_irecv(Call *call)
{
    return handle_irecv(call);
}

SHORTCUT(MPI_Irecv, handle_irecv(call))

/* The order of threads' receives is that of their postings, which a blocking call would hide. */
static int receive_in_two_steps(Call *call, const Message *message, Word status)
{
    MPI_Request handle;
    int result =
        posted(call, message, shim_message_start(CALL_MPI_Irecv, message, &handle), &handle);
    if (result == MPI_SUCCESS)
        result = record_await(call, &handle, status);
    shim_status_correct(message, status);
    return result;
}

/* Logs a receive that one call has posted and observed. */
HOT void received(const Call *call, Event event, const MPI_Status *status, int result)
{
    event.flags |= FLAG_DIRECT;
    record_match(&event, status, result != MPI_SUCCESS);
    record_matches_before(&event, NULL);
    if (UNLIKELY(result != MPI_SUCCESS))
        record_failure(call, result);
    record_log(event);
    record_matches_poll();
    record_settings_poll();
}

/* A receive that is truncated still takes its message. */
HOT bool took_message(int result)
{
    return LIKELY(result == MPI_SUCCESS) || shim_error_class(result) == MPI_ERR_TRUNCATE;
}

HOT int handle_recv(Call *call)
{
    Message message = shim_message(call);
    if (shim_status_is_missing(call->args[6]))
        return record_refusal(call, shim_forward_unlocked(call));
    if (UNLIKELY(shim.threaded))
        return receive_in_two_steps(call, &message, call->args[6]);
    Event event = shim_message_event(call, EVENT_RECEIVE, shim_comm(message.comm), &message);
    shim_need(shim_event_need(&event, NEED_RECEIVE));
    MPI_Status own;
    if (!shim_statuses(call->args[6]))
        call->args[6] = (Word)&own;
    int result = shim_forward_short(call);
    if (!took_message(result))
        return record_refusal(call, result);
    received(call, event, shim_pointer(call->args[6]), result);
    return result;
}

int record_recv(Call *call)
{
    return handle_recv(call);
}

SHORTCUT(MPI_Recv, handle_recv(call))

/* Asks MPI about the arguments by making a request that is never started. */
static bool is_valid(CallId mode, const Message *message)
{
    Raised raised = shim_thread.raised;
    MPI_Request handle;
    bool valid = shim_message_start(mode, message, &handle) == MPI_SUCCESS;
    if (valid)
        REAL(MPI_Request_free)(&handle);
    shim_thread.raised = raised;
    return valid;
}

/* MPICH's own Isendrecv does not tell what a wildcard matched. A buffered send and a receive are
 * as legal, and do. A call that blocks awaits its send, which may need this rank's help. */
static int exchange_in_steps(Call *call, const Message *out, const Message *in, Word last)
{
    if (!is_valid(CALL_MPI_Send_init, out) || !is_valid(CALL_MPI_Recv_init, in))
        return record_refusal(call, shim_forward_unlocked(call));
    BufferedSend *buffered;
    unsigned options = shim_buffered_options(call, out, in);
    int result = shim_buffered_send(out, options ? options : SEND_BORROWED, &buffered);
    if (result != MPI_SUCCESS)
        return record_refusal(call, result);
    Event event = shim_message_event(call, EVENT_SEND, shim_comm(out->comm), out);
    event.bytes = shim_message_bytes(out);
    record_log_send(event, record_checksum(out));
    if (shim_binding->traits[call->id] & TRAIT_REQUEST) {
        shim_buffered_abandon(buffered);
        MPI_Request *handle = shim_pointer(last);
        return posted(call, in, shim_message_start(CALL_MPI_Irecv, in, handle), handle);
    }
    result = receive_in_two_steps(call, in, last);
    if (!took_message(result)) {
        shim_buffered_abandon(buffered);
        return result;
    }
    shim_need(shim_event_need(&event, NEED_SEND));
    shim_unlock();
    REAL(MPI_Wait)(&buffered->request, MPI_STATUS_IGNORE);
    shim_lock();
    shim_buffered_recycle(buffered);
    return result;
}

int record_sendrecv(Call *call)
{
    Message out;
    Message in;
    Word *last = shim_message_pair(call, &out, &in);
    bool gives_request = shim_binding->traits[call->id] & TRAIT_REQUEST;
    if (gives_request ? !*last : shim_status_is_missing(*last))
        return record_refusal(call, shim_forward_unlocked(call));
    if (shim.threaded || gives_request)
        return exchange_in_steps(call, &out, &in, *last);

    const Comm *comm = shim_comm(in.comm);
    Event sent = shim_message_event(call, EVENT_SEND, comm, &out);
    Event event = shim_message_event(call, EVENT_RECEIVE, comm, &in);
    shim_need(in.peer == MPI_PROC_NULL ? shim_event_need(&sent, NEED_SEND)
                                       : shim_event_need(&event, NEED_RECEIVE));
    const Payload *payload = record_checksum(&out);
    MPI_Status own;
    if (!shim_statuses(*last))
        *last = (Word)&own;
    int result = shim_forward(call);
    if (!took_message(result))
        return record_refusal(call, result);
    sent.bytes = shim_message_bytes(&out);
    record_log_send(sent, payload);
    received(call, event, shim_pointer(*last), result);
    return result;
}
