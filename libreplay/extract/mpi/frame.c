#include "libreplay/extract/mpi/frame.h"

#include <sys/param.h>

#include "libreplay/extract/mpi/query.h"
#include "libreplay/extract/mpi/window.h"
#include "libshim/mpi/completion.h"

bool extract_call_defers(Call *call)
{
    if (!shim_call_arg(call, 'B'))
        return extract_is_persistent(format_call_info(call->id)->shape);
    return !shim_call_arg(call, 's') &&
           (shim_call_arg(call, 'q') || shim_call_arg(call, 'w') || shim_call_arg(call, 'f'));
}

MPI_Request *extract_call_requests(Call *call, int *count)
{
    Shape shape = format_call_info(call->id)->shape;
    const Word *array = shim_call_arg(call, 'Q');
    bool takes_one = shape == SHAPE_COMPLETE || shape == SHAPE_START || shape == SHAPE_CANCEL ||
                     shape == SHAPE_REQUEST_FREE;
    const Word *one = takes_one ? call->args : shim_call_arg(call, 'R');

    /* A handle that is passed by value is at the start of its word. */
    MPI_Request *requests = array       ? shim_pointer(*array)
                            : takes_one ? shim_pointer(*one)
                                        : (MPI_Request *)one;
    *count = !requests ? 0 : array ? MAX((int)array[-1], 0) : 1;
    return requests;
}

static void add_sent(CallFrame *frame, const Memory *data, int64_t offset, int64_t size)
{
    if (size <= 0)
        return;
    frame->envelope.fields[FIELD_SENT] += size;
    frame->checksum = extract_memory_checksum(data, offset, size, frame->checksum);
    frame->has_checksum = true;
}

static void add_partitions(CallFrame *frame, const Operation *operation)
{
    const Word *a = frame->call->args;
    const int *list = frame->call->id == CALL_MPI_Pready_list ? shim_pointer(a[1]) : NULL;
    int first = list ? 0 : (int)a[0];
    int last = list ? (int)a[0] - 1 : (int)a[frame->call->id == CALL_MPI_Pready_range];
    int64_t size = operation->sent.bytes / operation->partitions;
    for (int i = MAX(first, 0); i <= last && i < operation->partitions; i++)
        add_sent(frame, &operation->sent, MAX(list ? list[i] : i, 0) * size, size);
}

/* A persistent request's data is sent when it is started, or partition by partition. */
static void add_persistent(CallFrame *frame, bool starts)
{
    int count;
    const MPI_Request *requests = extract_call_requests(frame->call, &count);
    for (int i = 0; i < count; i++) {
        const Operation *operation = extract_operation_of(requests[i]);
        if (operation && starts && !operation->partitions)
            add_sent(frame, &operation->sent, 0, operation->sent.bytes);
        else if (operation && !starts && operation->partitions)
            add_partitions(frame, operation);
    }
}

static void read_arguments(CallFrame *frame, const char *roles)
{
    int64_t *fields = frame->envelope.fields;
    for (size_t i = 0; roles[i]; i++) {
        Word word = frame->call->args[i];
        switch (roles[i]) {
        case 'c':
            fields[FIELD_COMM] = shim_comm(HANDLE(MPI_Comm, word))->number;
            break;
        case 'p':
            fields[FIELD_DESTINATION] = shim_peer((int)word);
            break;
        case 'P':
            fields[FIELD_SOURCE] = shim_peer((int)word);
            break;
        case 'r':
            fields[FIELD_ROOT] = shim_peer((int)word);
            break;
        case 'g':
            fields[FIELD_SEND_TAG] = (int)word;
            break;
        case 'G':
            fields[FIELD_RECEIVE_TAG] = shim_tag((int)word);
            break;
        case 'k':
            fields[FIELD_REQUESTS] = (int)word;
            break;
        case 'l':
            frame->checksum = (uint32_t)base_hash(word, frame->checksum);
            frame->has_checksum = true;
            break;
        default:
            break;
        }
    }
}

/* Bad arguments are for the call itself to complain about. */
void *extract_frame_begin(Call *call, size_t size)
{
    CallFrame *frame = extract.spare_frames ? extract.spare_frames : base_alloc(1, size);
    extract.spare_frames = frame->outer;
    frame->call = call;
    frame->envelope = (Envelope){{[FIELD_CALL] = call->id}};
    frame->checksum = 0;
    frame->has_checksum = frame->heard_from_peer = false;
    frame->filled = 0;
    frame->comm = COMM_ID_NONE;
    frame->message = MESSAGE_NONE;
    frame->freed_count = frame->status_count = 0;
    frame->operation = NULL;

    const CallInfo *info = format_call_info(call->id);
    Raised raised = shim_thread.raised;
    read_arguments(frame, info->roles);
    extract_memory_find(call, &frame->sent, &frame->given);
    frame->envelope.fields[FIELD_ROOM] = frame->given.bytes;
    if (extract_is_persistent(info->shape))
        frame->envelope.fields[FIELD_SENT] = frame->sent.bytes;
    else if (info->shape == SHAPE_START ||
             (call->id >= CALL_MPI_Pready && call->id <= CALL_MPI_Pready_range))
        add_persistent(frame, info->shape == SHAPE_START);
    else
        add_sent(frame, &frame->sent, 0, frame->sent.bytes);
    frame->window = extract_window_begin(call);
    shim_thread.raised = raised;
    return frame;
}

void extract_frame_free(CallFrame *frame)
{
    frame->outer = extract.spare_frames;
    extract.spare_frames = frame;
}

void extract_envelope(Note *note, uint64_t *thread, Envelope *envelope)
{
    *thread = (uint64_t)extract_number(note, shim.threaded ? (int64_t)*thread : 0);
    int64_t present = 0;
    for (int i = 0; i < FIELD_COUNT && !note->reading; i++)
        present |= (envelope->fields[i] != 0) << i;
    present = extract_number(note, present);
    if (note->reading)
        *envelope = (Envelope){0};
    for (unsigned left = present & ((1 << FIELD_COUNT) - 1); left; left &= left - 1) {
        int64_t *field = &envelope->fields[__builtin_ctz(left)];
        *field = extract_number(note, *field);
    }
}

static void exchange_field(Note *note, int value, int *field)
{
    extract_int(note, &value);
    if (value != STATUS_BLANK)
        *field = value;
}

/* In the capture too, this is what puts the status where the program wants it. */
static void exchange_status(Note *note, const MPI_Status *made, MPI_Status *status)
{
    if (!extract_number(note, !note->reading && !extract_status_is_blank(made)))
        return;
    exchange_field(note, made->MPI_SOURCE, &status->MPI_SOURCE);
    exchange_field(note, made->MPI_TAG, &status->MPI_TAG);
    exchange_field(note, made->MPI_ERROR, &status->MPI_ERROR);
    int64_t bytes = extract_number(note, shim_status_bytes(made));
    shim_status_set(status, bytes, extract_number(note, shim_status_cancelled(made)));
}

static void exchange_statuses(Note *note, const CallFrame *frame, Word argument, size_t limit)
{
    MPI_Status *statuses = shim_statuses(argument);
    MPI_Status ignored = {0};
    if (!extract_number(note, statuses != NULL)) {
        if (statuses)
            extract_fail("%s asks for a status, which it ignored in the job.",
                         format_call_name(frame->call->id));
        return;
    }
    size_t count = frame->status_count;
    while (count > 0 && extract_status_is_blank(&frame->statuses[count - 1]))
        count--;
    count = extract_size(note, count, limit);
    for (size_t i = 0; i < count; i++)
        exchange_status(note, note->reading ? &ignored : &frame->statuses[i],
                        statuses ? &statuses[i] : &ignored);
}

static void exchange_completion(Note *note, CallFrame *frame, bool has_outputs)
{
    Completion c;
    shim_completion_read(frame->call, &c);
    size_t limit = (size_t)MAX(c.count, 0);
    if (has_outputs && c.indices && c.number)
        for (int i = 0; i < MIN(*c.number, c.count); i++)
            extract_int(note, &c.indices[i]);
    exchange_statuses(note, frame, *c.statuses, shim_completion_is_plural(&c) ? limit : 1);
    frame->freed_count = extract_size(note, frame->freed_count, limit);
    frame->freed =
        base_reserve(frame->freed, &frame->freed_capacity, frame->freed_count, sizeof(int));
    for (size_t i = 0; i < frame->freed_count; i++)
        frame->freed[i] = (int)extract_size(note, (size_t)frame->freed[i], limit - 1);
}

static void exchange_handles(Note *note, CallFrame *frame, Shape shape)
{
    if (shape == SHAPE_COMM_CREATE || shape == SHAPE_COMM_GROUP)
        frame->comm = (uint32_t)extract_size(note, frame->comm, UINT32_MAX);
    else if (shape == SHAPE_PROBE)
        frame->message = (MessageKind)extract_size(note, frame->message, MESSAGE_TAKEN);
}

int extract_frame_end(CallFrame *frame, Note *note, int result)
{
    Call *call = frame->call;
    Shape shape = format_call_info(call->id)->shape;
    bool completes = shape == SHAPE_COMPLETE || shape == SHAPE_PEEK;
    result = extract_result(note, call, result);
    call->missed = extract_number(note, call->missed);
    frame->heard_from_peer = extract_number(note, frame->heard_from_peer);

    /* A wait that fails may still have completed something. */
    bool has_outputs = result == MPI_SUCCESS || (completes && frame->heard_from_peer);
    if (has_outputs)
        extract_outputs(note, call);
    const Word *status = shim_call_arg(call, 's');
    if (completes && !call->missed)
        exchange_completion(note, frame, has_outputs);
    else if (status && !call->missed)
        exchange_statuses(note, frame, *status, 1);
    exchange_handles(note, frame, shape);

    if (frame->given.bytes > 0 && !extract_call_defers(call)) {
        size_t filled = extract_size(note, (size_t)frame->filled, (size_t)frame->given.bytes);
        extract_memory_move(&frame->given, 0, (int64_t)filled);
    }
    extract_operations_exchange(note);
    if (result == MPI_SUCCESS && extract_call_defers(call))
        frame->operation = extract_operation_begin(call, &frame->sent, &frame->given);
    if (result == MPI_SUCCESS)
        extract_window_exchange(call, frame->window, frame->heard_from_peer);
    if (result == MPI_SUCCESS && frame->has_checksum)
        extract_note_sent(frame->checksum);
    extract_note_close();
    return result;
}
