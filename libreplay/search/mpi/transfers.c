/* The observer that shows a search the rank's calls: which of them put a message's data into the
 * watched cell, and which is the awaited send.
 *
 * A buffer is known when its operation begins, and its data has come when the program sees the
 * operation complete. In between, an operation whose buffer holds the cell is a Transfer.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "libreplay/log.h"
#include "libreplay/search/mpi/collectives.h"
#include "libreplay/search/mpi/layout.h"
#include "libreplay/search/mpi/packing.h"
#include "libreplay/search/search.h"
#include "libreplay/search/start.h"
#include "libshim/mpi/completion.h"
#include "libshim/mpi/plain.h"
#include "libshim/mpi/request.h"

typedef struct Transfer {
    Write write;
    CallId call;
    int64_t posting;     /* of a receive in the record; or -1, and then it has a request */
    MPI_Request request; /* MPI_REQUEST_NULL until its call has made one */
    int index;           /* of that in the array of the wait under way, or -1 */
    int64_t bytes;       /* of the message that has come */
    bool is_persistent, is_active;
    const Call *owner; /* the call under way that is to give it a request, or else its data */
    struct Transfer *next;
} Transfer;

/* A message that MPI_Mprobe has taken. */
typedef struct {
    Moment send;
    int32_t sender;
    int64_t bytes;
} Envelope;

static struct {
    History history;
    Step step;
    uint64_t events;
    Map sent;        /* how many messages have gone into the awaited channel, by communicator */
    Map persistents; /* how many persistent collectives there have been, by communicator */
    Map taken;       /* Envelopes, by MPI_Message */
    Transfer *transfers;

    /* The awaited collective, if it is persistent. */
    const Call *making;
    MPI_Request request;
    uint64_t starts;
    Word source;
    size_t size;
} observed;

static _Thread_local struct {
    size_t started; /* the requests that its MPI_Startall has dealt with */
    Envelope probed;
} current;

static const Moment *const awaited = &search.question.moment;

static const Step *step_of(const Event *event, uint64_t position)
{
    if (position == POSITION_FOLDED)
        observed.step =
            (Step){.event = *event, .comm = format_history_comm(&observed.history, event->comm)};
    for (; position != POSITION_FOLDED && observed.events <= position; observed.events++)
        format_history_next(&observed.history, &observed.step);
    return &observed.step;
}

static Transfer *add_transfer(const Call *call, const Write *write)
{
    Transfer *transfer = base_alloc(1, sizeof *transfer);
    *transfer = (Transfer){*write,
                           call->id,
                           -1,
                           MPI_REQUEST_NULL,
                           -1,
                           INT64_MAX,
                           .is_active = true,
                           .owner = call,
                           .next = observed.transfers};
    search_take_site(&transfer->write.site);
    return observed.transfers = transfer;
}

static void remove_transfer(Transfer *transfer)
{
    Transfer **link = &observed.transfers;
    while (*link != transfer)
        link = &(*link)->next;
    *link = transfer->next;
    free(transfer);
}

/* A message may be shorter than its buffer. */
static void deliver(Transfer *transfer)
{
    Write write = transfer->write;
    int64_t left = transfer->bytes - (int64_t)write.source_moment.offset;
    write.size = (uint32_t)MIN(left, write.size);
    write.moment = search_call_end();
    if (write.sender < 0)
        write.kind = WRITE_MPI;
    if (left > 0 && transfer->is_active)
        search_note(write, format_call_name(transfer->call));
    transfer->is_active = false;
    transfer->owner = NULL;
    if (!transfer->is_persistent)
        remove_transfer(transfer);
}

static Envelope envelope_of(const Step *step)
{
    const Event *event = &step->event;
    return (Envelope){{.kind = MOMENT_SEND,
                       .comm = control_search_comm(step->comm),
                       .peer = shim_mpi.world.rank,
                       .tag = event->tag,
                       .ordinal = (uint64_t)step->message_id},
                      format_comm_peer(step->comm, event->peer),
                      event->flags & FLAG_CANCELLED || event->peer < 0 ? 0
                      : event->bytes < 0                               ? INT64_MAX
                                                                       : event->bytes};
}

static void address_transfer(Transfer *transfer, Envelope envelope)
{
    envelope.send.offset = transfer->write.source_moment.offset;
    transfer->write.source_moment = envelope.send;
    transfer->write.sender = envelope.sender;
    transfer->bytes = envelope.bytes;
}

static Transfer *begin_receive(const Call *call, const Message *message)
{
    Write write = {.kind = WRITE_MESSAGE};
    return search_layout_find_cell(message, &write, &write.source_moment.offset)
               ? add_transfer(call, &write)
               : NULL;
}

/* Start gives one event for each request, in order. */
static MPI_Request take_started(const Call *call)
{
    bool is_single = call->id == CALL_MPI_Start;
    const MPI_Request *handles = shim_pointer(call->args[!is_single]);
    return handles && (int)current.started < (is_single ? 1 : (int)call->args[0])
               ? handles[current.started++]
               : MPI_REQUEST_NULL;
}

static Message message_of(Call *call, bool is_incoming)
{
    Shape shape = format_call_info(call->id)->shape;
    Message both[2] = {0};
    if (shape == SHAPE_START) {
        const Request *request = shim_request(take_started(call));
        return request ? request->message : both[0];
    }
    if (shape != SHAPE_SENDRECV)
        return shim_message(call);
    shim_message_pair(call, &both[false], &both[true]);
    return both[is_incoming];
}

static void arrive(const Call *call, Word source, size_t size)
{
    if (source || search.question.action == SEARCH_LAND)
        search_arrive(format_call_name(call->id), source, size);
    else if (search.question.rank >= 0)
        search_fail("its datatype does not lead back to one address");
}

static void see_send(Call *call, const Step *step)
{
    Message message = message_of(call, false);
    if (!search_awaits(MOMENT_SEND) || step->event.tag != awaited->tag ||
        format_comm_peer(step->comm, step->event.peer) != awaited->peer ||
        control_search_comm(step->comm) != awaited->comm ||
        base_map_put(&observed.sent, step->comm->serial, 0)->number++ != awaited->ordinal)
        return;
    size_t size = search.question.size;
    Word source = size ? search_layout_find_address(&message, awaited->offset, &size) : 0;
    arrive(call, source, size);
}

static void see_receive(Call *call, const Step *step)
{
    if (format_call_info(call->id)->shape == SHAPE_PROBE) {
        current.probed = envelope_of(step);
        return;
    }
    Message message = message_of(call, true);
    Transfer *transfer = step->event.peer == PEER_PROC_NULL ? NULL : begin_receive(call, &message);
    if (transfer && step->event.kind == EVENT_POST) {
        transfer->posting = step->posting;
        transfer->owner = NULL;
    } else if (transfer) {
        address_transfer(transfer, envelope_of(step));
    }
}

static void see_completion(const Call *call, const Step *step)
{
    for (Transfer *transfer = observed.transfers; transfer; transfer = transfer->next) {
        bool is_receive = transfer->posting >= 0;
        if (is_receive ? transfer->posting != step->posting
                       : step->event.kind != EVENT_COMPLETE || transfer->index != step->index)
            continue;
        if (is_receive)
            address_transfer(transfer, envelope_of(step));
        transfer->owner = call;
    }
}

static void see_collective(Call *call, const Step *step, bool is_persistent)
{
    Moment moment = {.kind = MOMENT_COLLECTIVE,
                     .comm = control_search_comm(step->comm),
                     .peer = shim_mpi.world.rank,
                     .ordinal = step->comm->collectives};
    if (is_persistent)
        moment.ordinal = ++base_map_put(&observed.persistents, step->comm->serial, 0)->number;
    if (search_awaits(MOMENT_COLLECTIVE) && moment.comm == awaited->comm &&
        moment.ordinal == awaited->ordinal && is_persistent == (awaited->starts > 0)) {
        observed.size = search.question.size;
        observed.source =
            search_collectives_find_address(call, step->comm, awaited, &observed.size);
        if (is_persistent)
            observed.making = call;
        else
            arrive(call, observed.source, observed.size);
    }
    Write write = {.source_moment = moment};
    if (search.address && search_collectives_find_cell(call, step->comm, &write)) {
        Transfer *transfer = add_transfer(call, &write);
        transfer->is_persistent = is_persistent;
        transfer->is_active = !is_persistent;
    }
}

static void see_start(const Call *call)
{
    MPI_Request handle = take_started(call);
    if (observed.source && handle == observed.request && ++observed.starts == awaited->starts)
        arrive(call, observed.source, observed.size);
    for (Transfer *transfer = observed.transfers; transfer; transfer = transfer->next) {
        if (transfer->is_persistent && transfer->request == handle) {
            transfer->is_active = true;
            transfer->write.source_moment.starts++;
        }
    }
}

static void see_call(Call *call, const Step *step)
{
    const CallInfo *info = format_call_info(call->id);
    if (info->shape == SHAPE_START)
        see_start(call);
    else if (info->flow != FLOW_NONE && step->comm->size)
        see_collective(call, step, info->shape == SHAPE_PERSISTENT);
}

static void see_event(const Event *event, uint64_t position)
{
    if (!search_is_on())
        return;
    search_thread.is_busy = true;
    const Step *step = step_of(event, position);
    Call *call = shim_thread.call;
    if (event->kind == EVENT_SEND)
        see_send(call, step);
    else if (event->kind == EVENT_POST ||
             (event->kind == EVENT_RECEIVE && event->flags & FLAG_DIRECT))
        see_receive(call, step);
    else if (event->kind == EVENT_RECEIVE || event->kind == EVENT_PEEK ||
             event->kind == EVENT_COMPLETE)
        see_completion(call, step);
    else if (event->kind == EVENT_CALL)
        see_call(call, step);
    search_thread.is_busy = false;
}

static void find_requests(Call *call)
{
    Completion c;
    shim_completion_read(call, &c);
    for (Transfer *transfer = observed.transfers; transfer; transfer = transfer->next) {
        transfer->index = -1;
        for (int i = 0; i < c.count && c.requests && transfer->request != MPI_REQUEST_NULL; i++)
            if (c.requests[i] == transfer->request)
                transfer->index = i;
    }
}

static void begin_matched_receive(Call *call, const MPI_Message *handle)
{
    Envelope *envelope = handle ? base_map_remove(&observed.taken, WORD(*handle), 0) : NULL;
    Message message = shim_message(call);
    Transfer *transfer = envelope ? begin_receive(call, &message) : NULL;
    if (transfer)
        address_transfer(transfer, *envelope);
    free(envelope);
}

static void count_pending(void)
{
    search.pending = 0;
    for (const Transfer *transfer = observed.transfers; transfer; transfer = transfer->next)
        search.pending += transfer->is_active && !transfer->owner;
}

static void begin(Call *call)
{
    if (!search_is_on())
        return;
    search_thread.is_busy = true;
    current.started = 0;
    search_enter_call(call);
    Shape shape = format_call_info(call->id)->shape;
    const Word *matched = shim_call_arg(call, 'h');
    if (shape == SHAPE_COMPLETE || shape == SHAPE_PEEK)
        find_requests(call);
    else if (matched && shape != SHAPE_PROBE)
        begin_matched_receive(call, shim_pointer(*matched));
    else if (call->id == CALL_MPI_Request_free && call->args[0])
        for (Transfer *transfer = observed.transfers; transfer; transfer = transfer->next)
            if (transfer->request == *(MPI_Request *)shim_pointer(call->args[0]))
                transfer->request = MPI_REQUEST_NULL;
    search_thread.is_busy = false;
}

static void keep_probed(Call *call)
{
    const MPI_Message *handle = shim_pointer(*shim_call_arg(call, 'h'));
    MapEntry *entry = base_map_put(&observed.taken, WORD(*handle), 0);
    entry->pointer = entry->pointer ? entry->pointer : base_alloc(1, sizeof(Envelope));
    *(Envelope *)entry->pointer = current.probed;
}

/* What reaches such memory is seen only by the change that it makes. */
static void note_exposure(Call *call)
{
    const Word *a = call->args;
    Write write;
    uint64_t offset;
    bool is_exposed = false;
    switch (call->id) {
    case CALL_MPI_Win_create:
    case CALL_MPI_Win_create_c:
        is_exposed = search_overlap(a[0], a[1], &write);
        break;
    case CALL_MPI_Win_attach:
        is_exposed = search_overlap(a[1], a[2], &write);
        break;
    case CALL_MPI_Win_allocate:
    case CALL_MPI_Win_allocate_c:
    case CALL_MPI_Win_allocate_shared:
    case CALL_MPI_Win_allocate_shared_c:
        is_exposed = search_overlap(*(Word *)shim_pointer(a[4]), a[0], &write);
        break;
    case CALL_MPI_Precv_init:
        is_exposed =
            search_layout_find_cell(&(Message){shim_pointer(a[0]), (int)a[1] * (int64_t)a[2],
                                               .type = HANDLE(MPI_Datatype, a[3])},
                                    &write, &offset);
        break;
    default:
        break;
    }
    search.finding->is_exposed |= is_exposed;
}

static void end(Call *call, int result)
{
    if (!search_is_on())
        return;
    search_thread.is_busy = true;
    bool is_done = result == MPI_SUCCESS && !call->missed;
    bool makes_request = shim_binding->traits[call->id] & TRAIT_REQUEST &&
                         format_call_info(call->id)->shape != SHAPE_COMPLETE && is_done;
    if (is_done && format_call_info(call->id)->shape == SHAPE_PROBE && shim_call_arg(call, 'h'))
        keep_probed(call);
    if (is_done)
        note_exposure(call);
    if (observed.making == call && makes_request)
        observed.request = shim_plain_request(call);
    observed.making = observed.making == call ? NULL : observed.making;
    for (Transfer *transfer = observed.transfers, *next; transfer; transfer = next) {
        next = transfer->next;
        if (transfer->owner != call)
            continue;
        if (makes_request && transfer->posting < 0) {
            transfer->request = shim_plain_request(call);
            transfer->owner = NULL;
        } else {
            deliver(transfer);
        }
    }
    count_pending();
    search_leave_call(call);
    search_thread.is_busy = false;
}

static bool start(void)
{
    if (shim.backend != &SHIM_BACKEND)
        return false;
    search_start(shim_mpi.world.rank);
    if (!search_is_on())
        return false;
    format_history_open(&observed.history, &replayer.file);
    observed.request = MPI_REQUEST_NULL;
    if (&mpirr_taps)
        mpirr_taps.pack = search_packing_tap;
    return true;
}

static __attribute__((constructor)) void offer_to_observe(void)
{
    static Observer observer = {
        .start = start, .begin = begin, .end = end, .event = see_event, .finish = search_finish};
    replay_observer_add(&observer);
}
