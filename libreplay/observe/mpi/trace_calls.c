/* The observer that turns a replay's calls and events into the operations of a trace. */
#include <stdlib.h>
#include <unistd.h>

#include "libbase/variables.h"
#include "libreplay/log.h"
#include "libreplay/observe/mpi/trace_collective.h"
#include "libreplay/mpi/wait.h"
#include "libshim/mpi/completion.h"
#include "libshim/mpi/probe.h"
#include "libshim/mpi/request.h"

/* What a request stands for. The ordinal is -1 if the trace has no use for its completion. */
typedef struct TracedOperation {
    DoneKind kind;
    int64_t ordinal;
    struct TracedOperation *next;
} TracedOperation;

struct TraceFrame {
    TracedCall traced;
    Call *call;
    Shape shape;
    TraceFrame *outer;
    TracedOperation *begun; /* in order */
    size_t begun_count, begun_capacity;
    MPI_Request *requests; /* of a wait or test, as they were before it */
    size_t request_count, request_capacity;

    /* The call's send and its blocking receive, until an event shows them. A record has no event
     * for those that the rank died in. */
    Entry unlogged[DONE_COLLECTIVE];
    Entry persistent; /* the collective that the request being made will start */
};

static _Thread_local TraceFrame *current;

static void bind_request(MPI_Request handle, TracedOperation operation)
{
    TracedOperation *added = base_alloc(1, sizeof *added);
    *added = operation;
    MapEntry *entry = base_map_put(&observing.calls.requests, WORD(handle), 0);
    TracedOperation *last = entry->pointer ? entry->pointer : added;
    added->next = entry->pointer ? last->next : added;
    last->next = entry->pointer = added;
}

static TracedOperation *find_request(MPI_Request handle)
{
    const TracedOperation *last = base_map_get(&observing.calls.requests, WORD(handle), 0);
    return last ? last->next : NULL;
}

static void release_request(MPI_Request handle)
{
    TracedOperation *last = base_map_get(&observing.calls.requests, WORD(handle), 0);
    if (!last)
        return;
    TracedOperation *first = last->next;
    last->next = first->next; /* NOLINT(clang-analyzer-core.NullDereference): it is a ring */
    if (first == last)
        base_map_remove(&observing.calls.requests, WORD(handle), 0);
    free(first);
}

/* These give an entry of kind ENTRY_END for an operation that involves no rank of the job. */
static Entry send_entry(const HistoryComm *comm, const Event *event, CallId mode)
{
    int32_t receiver = format_comm_peer(comm, event->peer);
    if (receiver < 0 || event->tag < 0 || !comm->size)
        return (Entry){0};
    return (Entry){ENTRY_SEND, .send = {replay_trace_comm(comm), receiver, event->tag, event->bytes,
                                        !!(shim_binding->traits[mode] & TRAIT_SYNCHRONOUS)}};
}

static Entry receive_entry(const HistoryComm *comm, const Event *event, Match match, int64_t room)
{
    int32_t source = format_comm_peer(comm, format_event_posted_peer(event));
    if (source < WILDCARD || !comm->size)
        return (Entry){0};
    bool is_probe = event->kind == EVENT_PROBE;
    if (match.kind < MATCH_CANCELLED && !is_probe &&
        !(event->flags & (FLAG_ANY_SOURCE | FLAG_ANY_TAG)))
        match = (Match){MATCH_KNOWN, event->peer, event->tag};
    int32_t sender = match.kind == MATCH_KNOWN ? format_comm_peer(comm, match.peer) : WILDCARD;
    int flags =
        (is_probe ? RECEIVE_PROBE : 0) | (match.kind == MATCH_CANCELLED ? RECEIVE_CANCELLED : 0);
    return (Entry){ENTRY_RECEIVE,
                   .receive = {replay_trace_comm(comm), source, format_event_posted_tag(event),
                               flags, sender < 0 ? WILDCARD : sender,
                               sender < 0 ? WILDCARD : match.tag, room, .event = 0}};
}

/* NULL if the call starts no request. */
static MPI_Request *started_handles(const Call *call)
{
    if (call->id == CALL_MPI_Startall)
        return (int)call->args[0] > 0 ? shim_pointer(call->args[1]) : NULL;
    return call->id == CALL_MPI_Start ? shim_pointer(call->args[0]) : NULL;
}

/* Start gives one event for each request, in order. */
static const Request *being_started(const TraceFrame *frame)
{
    const MPI_Request *handles = started_handles(frame->call);
    return handles ? shim_request(handles[frame->begun_count]) : NULL;
}

static void read_messages(const TraceFrame *frame, Message *out, Message *in)
{
    if (frame->shape == SHAPE_SENDRECV)
        shim_message_pair(frame->call, out, in);
    else
        *out = *in = shim_message(frame->call);
}

static int64_t room_of(const TraceFrame *frame)
{
    if (frame->shape == SHAPE_PROBE)
        return -1;
    const Request *request = being_started(frame);
    if (request)
        return shim_message_bytes(&request->message);
    Message out;
    Message in;
    read_messages(frame, &out, &in);
    return shim_message_bytes(&in);
}

static void prepare_unlogged(TraceFrame *frame)
{
    Call *call = frame->call;
    Message out;
    Message in;
    Event event = {0};
    if (frame->shape == SHAPE_PROBE) {
        Probe probe = shim_probe_read(call);
        event = probe.flag ? event : probe.event;
    } else if (frame->shape == SHAPE_RECV || frame->shape == SHAPE_SENDRECV) {
        read_messages(frame, &out, &in);
        event = shim_message_event(call, EVENT_RECEIVE, shim_comm(in.comm), &in);
    }
    if (event.kind && !(shim_binding->traits[call->id] & TRAIT_REQUEST))
        frame->unlogged[DONE_RECEIVE] = receive_entry(
            replay_trace_step(&event, POSITION_FOLDED)->comm, &event, (Match){0}, room_of(frame));
    if (frame->shape == SHAPE_SEND || frame->shape == SHAPE_SENDRECV) {
        read_messages(frame, &out, &in);
        event = shim_message_event(call, EVENT_SEND, shim_comm(out.comm), &out);
        event.bytes = shim_message_bytes(&out);
        frame->unlogged[DONE_SEND] =
            send_entry(replay_trace_step(&event, POSITION_FOLDED)->comm, &event, call->id);
    }
}

static void copy_requests(TraceFrame *frame)
{
    Completion completion;
    shim_completion_read(frame->call, &completion);
    bool will_fail = !completion.blocks && replayer.polls_left && !shim.threaded;
    if (will_fail || completion.count == 0 || shim_completion_is_malformed(&completion))
        return;
    frame->request_count = (size_t)completion.count;
    frame->requests = base_reserve(frame->requests, &frame->request_capacity, frame->request_count,
                                   sizeof(MPI_Request));
    memcpy(frame->requests, completion.requests, frame->request_count * sizeof(MPI_Request));
    int active = 0;
    for (int i = 0; i < completion.count && active < 2 && completion.form >= FORM_ANY; i++)
        active += shim_request_is_active(frame->requests[i], shim_request(frame->requests[i]));
    frame->traced.flags |= active > 1 ? SITE_CHOICE : 0;
}

static void begin(Call *call)
{
    Shape shape = format_call_info(call->id)->shape;
    if (shape == SHAPE_WTIME || !observing.calls.process)
        return;
    observing.calls.open_frames++;
    TraceFrame *frame =
        observing.calls.spare_frames ? observing.calls.spare_frames : base_alloc(1, sizeof *frame);
    observing.calls.spare_frames = frame->outer;
    frame->outer = current;
    frame->call = call;
    frame->shape = shape;
    frame->begun_count = frame->request_count = 0;
    frame->unlogged[DONE_SEND].kind = frame->unlogged[DONE_RECEIVE].kind = ENTRY_END;
    frame->persistent.kind = ENTRY_END;
    replay_trace_begin(&frame->traced, call);
    current = frame;
    if (shape == SHAPE_COMPLETE || shape == SHAPE_PEEK)
        copy_requests(frame);
    else if (replay_log_ended_in(call->id))
        prepare_unlogged(frame);
}

static int64_t add_operation(TraceFrame *frame, DoneKind kind, Entry entry)
{
    int64_t ordinal = entry.kind ? replay_trace_operation(&frame->traced, &entry) : -1;
    frame->begun = base_reserve(frame->begun, &frame->begun_capacity, frame->begun_count + 1,
                                sizeof *frame->begun);
    frame->begun[frame->begun_count++] = (TracedOperation){kind, ordinal, NULL};
    if (kind != DONE_COLLECTIVE)
        frame->unlogged[kind].kind = ENTRY_END;
    return ordinal;
}

static void see_receive(TraceFrame *frame, const Step *step)
{
    const Event *event = &step->event;
    bool is_post = event->kind == EVENT_POST;
    Match match = is_post ? step->match : (Match){MATCH_KNOWN, event->peer, event->tag};
    int64_t ordinal =
        add_operation(frame, DONE_RECEIVE, receive_entry(step->comm, event, match, room_of(frame)));
    if (ordinal >= 0 && is_post)
        base_map_put(&observing.calls.postings, (uint64_t)step->posting, 0)->number =
            (uintptr_t)ordinal + 1;
    else if (ordinal >= 0)
        replay_trace_done(&frame->traced, DONE_RECEIVE, ordinal, event->bytes);
}

/* A request that was peeked at completes there, and not again when it is waited for. */
static void see_completion(TraceFrame *frame, const Step *step)
{
    uintptr_t receive =
        (uintptr_t)base_map_remove(&observing.calls.postings, (uint64_t)step->posting, 0);
    if (receive)
        replay_trace_done(&frame->traced, DONE_RECEIVE, (int64_t)receive - 1, step->event.bytes);
    if ((size_t)step->index >= frame->request_count)
        return;
    MPI_Request handle = frame->requests[step->index];
    TracedOperation *operation = find_request(handle);
    if (operation && operation->kind != DONE_RECEIVE && operation->ordinal >= 0)
        replay_trace_done(&frame->traced, operation->kind, operation->ordinal, -1);
    if (operation)
        operation->ordinal = -1;
    if (frame->shape == SHAPE_COMPLETE)
        release_request(handle);
}

static void see_call(TraceFrame *frame, const Step *step)
{
    Call *call = frame->call;
    const MPI_Request *handle = shim_pointer(call->args[0]);
    if (frame->shape == SHAPE_START) {
        const Entry *entry =
            base_map_get(&observing.calls.persistents, (Word)being_started(frame), 0);
        add_operation(frame, DONE_COLLECTIVE, entry ? *entry : (Entry){0});
    } else if (frame->shape == SHAPE_CANCEL && handle) {
        const TracedOperation *operation = find_request(*handle);
        if (operation && operation->kind == DONE_RECEIVE && operation->ordinal >= 0)
            replay_trace_cancel(&frame->traced, operation->ordinal);
    } else if (frame->shape == SHAPE_REQUEST_FREE && handle) {
        release_request(*handle);
        free(base_map_remove(&observing.calls.persistents, (Word)shim_request(*handle), 0));
    } else if (frame->shape == SHAPE_PERSISTENT && !shim_call_arg(call, 'g') && step->comm->size) {
        Entry entry = replay_trace_collective(call, step);
        entry.collective.series =
            (int64_t)++base_map_put(&observing.calls.series, step->comm->serial, 0)->number;
        frame->persistent = entry;
    } else if ((frame->shape == SHAPE_COLLECTIVE || frame->shape == SHAPE_COMM_CREATE) &&
               step->comm->size) {
        add_operation(frame, DONE_COLLECTIVE, replay_trace_collective(call, step));
    }
}

static void see_event(const Event *event, uint64_t position)
{
    if (!observing.calls.process)
        return;
    const Step *step = replay_trace_step(event, position);
    TraceFrame *frame = current;
    if (!frame)
        return;
    if (event->kind == EVENT_SEND) {
        const Request *request = being_started(frame);
        add_operation(frame, DONE_SEND,
                      send_entry(step->comm, event, request ? request->need.call : event->call));
    } else if (event->kind == EVENT_POST || event->kind == EVENT_PROBE ||
               (event->kind == EVENT_RECEIVE && event->flags & FLAG_DIRECT)) {
        see_receive(frame, step);
    } else if (event->kind >= EVENT_RECEIVE && event->kind <= EVENT_COMPLETE) {
        see_completion(frame, step);
    } else if (event->kind == EVENT_DROP) {
        base_map_remove(&observing.calls.postings, (uint64_t)step->posting, 0);
    } else if (event->kind == EVENT_CALL) {
        see_call(frame, step);
    }
}

static void end_with_request(TraceFrame *frame)
{
    MPI_Request handle = *(MPI_Request *)shim_pointer(*shim_call_arg(frame->call, 'q'));
    if (frame->persistent.kind) {
        Entry *entry = base_alloc(1, sizeof *entry);
        *entry = frame->persistent;
        base_map_put(&observing.calls.persistents, (Word)shim_request(handle), 0)->pointer = entry;
    } else if (frame->begun_count) {
        bind_request(handle, frame->begun[frame->begun_count - 1]);
    }
}

static void finish(void)
{
    if (getpid() != observing.calls.process)
        return;
    bool was_locked = shim_thread.locked;
    shim_lock();
    TraceFrame *frame = current && replay_log_ended_in(current->call->id) ? current : NULL;
    for (int kind = 0; frame && kind < DONE_COLLECTIVE; kind++)
        if (frame->unlogged[kind].kind)
            replay_trace_operation(&frame->traced, &frame->unlogged[kind]);
    replay_trace_close(frame ? &frame->traced : NULL);
    observing.calls.process = 0;
    if (!was_locked)
        shim_unlock();
}

/* A damaged file has lost the number of its last call, and cannot say where folded sends end. */
static bool has_made_last_call(void)
{
    return !replayer.head && (replayer.file.status.calls ? shim.status->calls >= replayer.last_call
                                                         : !replayer.folding);
}

static void end(Call *call, int result)
{
    TraceFrame *frame = current;
    if (!frame || frame->call != call)
        return;
    if (started_handles(call)) {
        for (size_t i = 0; i < frame->begun_count; i++)
            bind_request(started_handles(call)[i], frame->begun[i]);
    } else if (!(shim_binding->traits[call->id] & TRAIT_REQUEST)) {
        const TracedOperation *first = frame->begun_count ? frame->begun : NULL;
        if (first && first->kind != DONE_RECEIVE && first->ordinal >= 0 &&
            (result == MPI_SUCCESS || first->kind == DONE_SEND))
            replay_trace_done(&frame->traced, first->kind, first->ordinal, -1);
    } else if (result == MPI_SUCCESS && (frame->begun_count || frame->shape == SHAPE_PERSISTENT)) {
        end_with_request(frame);
    }
    frame->traced.flags |= call->missed ? SITE_POLLS : 0;
    replay_trace_end(&frame->traced);
    current = frame->outer;
    frame->outer = observing.calls.spare_frames;
    observing.calls.spare_frames = frame;

    /* The rank may now compute until it is killed, or leave without a word. */
    if (--observing.calls.open_frames > 0 || !has_made_last_call())
        return;
    finish();
    if (replay_log_was_killed() && !shim.status->finalized && base_variable(VARIABLE_TRACE_PARK))
        replay_stop(BOARD_PARKED);
}

static bool start(void)
{
    if (shim.backend != &SHIM_BACKEND || !replay_trace_open())
        return false;
    observing.calls.process = getpid();
    begin(shim_thread.call);
    return true;
}

__attribute__((constructor)) static void offer_to_observe(void)
{
    static Observer observer = {
        .start = start, .begin = begin, .end = end, .event = see_event, .finish = finish};
    replay_observer_add(&observer);
}
