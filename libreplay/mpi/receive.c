/* Receives, blocking or not, and the calls that send and receive at once.
 *
 * Each receive is posted for the source and tag that it matched. Messages with one source and tag
 * do not overtake, so it gets the same message.
 */
#include "libreplay/mpi/call.h"
#include "libreplay/mpi/wait.h"
#include "libshim/mpi/completion.h"

HOT void start(const Event *event, CallId mode, const Message *message, MPI_Request *handle)
{
    replay_expect_success(event, shim_message_start(mode, message, handle));
}

/* The cause of a death within MPI may be a pending receive's buffer. It must not strike sooner. */
static bool died_inside(void)
{
    return format_status_failed(&replayer.file.status) &&
           replay_log_last_activity()->state == ACTIVITY_INSIDE;
}

/* A wildcard whose match is unknown fits no message that the rank saw later, so it can steal none.
 * It is posted as it is: the program may read its buffer, or a sender may need it. */
static Forcing force(const Event *event, const Message *message, Match match, MPI_Request *inner)
{
    if (LIKELY(match.kind == MATCH_KNOWN)) {
        Message forced = replay_forced(message, match.peer, match.tag);
        start(event, CALL_MPI_Irecv, &forced, inner);
        return FORCING_RECEIVE;
    }
    if (match.kind == MATCH_CANCELLED ||
        (match.kind == MATCH_UNKNOWN && event->flags && died_inside())) {
        start(event, CALL_MPI_Recv_init, message, inner);
        return FORCING_PARKED;
    }
    if (match.kind == MATCH_UNRESOLVED && replay_log_caveat(CAVEAT_UNRESOLVED))
        base_remark("rank %d: the record ends before saying what the receive of call %llu matched, "
                    "so it is not forced",
                    shim_mpi.world.rank, (unsigned long long)shim.status->calls);
    start(event, CALL_MPI_Irecv, message, inner);
    return FORCING_RECEIVE;
}

HOT Match look_ahead(const Event *event)
{
    return event->flags || replayer.may_cancel ? format_lookahead_next(replayer.lookahead)
                                               : (Match){MATCH_KNOWN, event->peer, event->tag};
}

HOT void note_posted(ReplayRequest *request, Forcing forcing, MPI_Request inner)
{
    request->owned.bytes = 0;
    request->forcing = forcing;
    request->inner = inner;
    replay_log_consume();
}

static int post_to_nobody(Call *call, Event event, const Message *message, MPI_Request *handle,
                          ReplayRequest *request)
{
    event.kind = EVENT_RECEIVE;
    event.flags |= FLAG_DIRECT;
    replay_expect(call, &event);
    replay_log_consume();
    if (!request)
        return shim_message_start(CALL_MPI_Irecv, message, handle);
    request->forcing = FORCING_NONE;
    return shim_request_start(handle, &request->base);
}

int replay_post(Call *call, const Event *event, const Message *message, MPI_Request *handle,
                ReplayRequest *request)
{
    if (replay_is_refusal(call))
        return replay_refusal(call, replayer.head->index);
    if (UNLIKELY(event->peer == PEER_PROC_NULL))
        return post_to_nobody(call, *event, message, handle, request);
    replay_expect(call, event);
    MPI_Request inner;
    Forcing forcing = force(event, message, look_ahead(event), &inner);
    if (!request) {
        *handle = inner;
        request = shim_request_track(inner, shim_comm(message->comm),
                                     shim_event_need(event, NEED_RECEIVE), sizeof *request);
    }
    request->base.active = true;
    note_posted(request, forcing, inner);
    return MPI_SUCCESS;
}

static int post(Call *call, const Message *message, MPI_Request *handle)
{
    Event event = shim_message_event(call, EVENT_POST, shim_comm(message->comm), message);
    return replay_post(call, &event, message, handle, NULL);
}

int replay_irecv(Call *call)
{
    Message message = shim_message(call);
    return post(call, &message, shim_pointer(call->args[6]));
}

static __attribute__((noinline)) Forcing force_irecv(const Call *call, Match match)
{
    Message message = shim_message(call);
    return force(replayer.head, &message, match, shim_pointer(call->args[6]));
}

/* The usual case of replay_irecv. */
HOT int irecv(Call *call)
{
    Message message = shim_message(call);
    Comm *comm = shim_comm(message.comm);
    Event event = shim_message_event(call, EVENT_POST, comm, &message);
    if (UNLIKELY(!replay_is_next(&event)))
        return replay_irecv(call);
    const Event *head = replayer.head;
    Match match = look_ahead(head);
    const Word *a = call->args;
    MPI_Request *handle = shim_pointer(a[6]);
    Forcing forcing = FORCING_RECEIVE;
    if (LIKELY(match.kind == MATCH_KNOWN))
        replay_expect_success(head, REAL(MPI_Irecv)(shim_pointer(a[0]), (int)a[1],
                                                    HANDLE(MPI_Datatype, a[2]), match.peer,
                                                    match.tag, HANDLE(MPI_Comm, a[5]), handle));
    else
        forcing = force_irecv(call, match);
    note_posted(shim_request_track(*handle, comm, shim_event_need(head, NEED_RECEIVE),
                                   sizeof(ReplayRequest)),
                forcing, *handle);
    return MPI_SUCCESS;
}

REPLAY_SHORTCUT(MPI_Irecv, irecv(call))

void replay_unpark(void)
{
    for (size_t i = 0; i <= shim_mpi.requests.mask; i++) {
        for (Request *base = shim_mpi.requests.buckets[i]; base; base = base->next) {
            ReplayRequest *request = (ReplayRequest *)base;
            if (base->active && request->forcing == FORCING_PARKED)
                REAL(MPI_Start)(&request->inner);
        }
    }
}

static int receive(Call *call, const Message *message, Word argument)
{
    MPI_Request handle;
    if (UNLIKELY(shim.threaded)) {
        int result = post(call, message, &handle);
        if (result == MPI_SUCCESS)
            result = replay_await(call, &handle, argument);
        shim_status_correct(message, argument);
        return result;
    }
    Event event = shim_message_event(call, EVENT_RECEIVE, shim_comm(message->comm), message);
    event.bytes = -1;
    shim_need(shim_event_need(&event, NEED_RECEIVE));
    Event failure = replay_take_failure(call, &event);
    const Event *head = replayer.head;
    replay_expect_envelope(head, &event);

    Message forced = replay_forced(message, head->peer, head->tag);
    Need need = shim_event_need(head, NEED_RECEIVE);
    MPI_Status own;
    MPI_Status *status = shim_statuses(argument) ? shim_pointer(argument) : &own;
    start(&event, CALL_MPI_Irecv, &forced, &handle);
    int result = replay_wait(&handle, false, status, &need);
    shim_status_correct(message, argument);
    replay_expect_match(status, result);
    if (UNLIKELY(failure.kind || result != MPI_SUCCESS))
        replay_expect_failure(call, &failure, result);
    return result;
}

int replay_recv(Call *call)
{
    Message message = shim_message(call);
    return receive(call, &message, call->args[6]);
}

REPLAY_SHORTCUT(MPI_Recv, replay_recv(call))

int replay_sendrecv(Call *call)
{
    Message out;
    Message in;
    Word last = *shim_message_pair(call, &out, &in);
    Event event = shim_message_event(call, EVENT_SEND, shim_comm(out.comm), &out);
    event.bytes = shim_message_bytes(&out);
    BufferedSend *buffered;
    int result =
        replay_dispatch_send(call, &event, &out, shim_buffered_options(call, &out, &in), &buffered);
    if (result != MPI_SUCCESS)
        return result;
    if (shim_binding->traits[call->id] & TRAIT_REQUEST) {
        shim_buffered_abandon(buffered);
        MPI_Request *handle = shim_pointer(last);
        result = post(call, &in, handle);
        ReplayRequest *request = result == MPI_SUCCESS ? shim_request(*handle) : NULL;
        if (request && in.buffer != out.buffer)
            replay_ownership_begin(&request->owned, call, &out, event.bytes);
        return result;
    }
    result = receive(call, &in, last);
    Need need = shim_event_need(&event, NEED_SEND);
    replay_send_await(buffered, false, &need);
    return result;
}
