#include "libreplay/extract/mpi/visit.h"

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

static void add_sent(Visit *visit, const Memory *data, int64_t offset, int64_t size)
{
    if (size <= 0)
        return;
    visit->envelope.fields[FIELD_SENT] += size;
    visit->checksum = extract_memory_checksum(data, offset, size, visit->checksum);
    visit->has_checksum = true;
}

static void add_partitions(Visit *visit, const Operation *operation)
{
    const Word *a = visit->call->args;
    const int *list = visit->call->id == CALL_MPI_Pready_list ? shim_pointer(a[1]) : NULL;
    int first = list ? 0 : (int)a[0];
    int last = list ? (int)a[0] - 1 : (int)a[visit->call->id == CALL_MPI_Pready_range];
    int64_t size = operation->sent.bytes / operation->partitions;
    for (int i = MAX(first, 0); i <= last && i < operation->partitions; i++)
        add_sent(visit, &operation->sent, MAX(list ? list[i] : i, 0) * size, size);
}

/* A persistent request's data is sent when it is started, or partition by partition. */
static void add_persistent(Visit *visit, bool starts)
{
    int count;
    const MPI_Request *requests = extract_call_requests(visit->call, &count);
    for (int i = 0; i < count; i++) {
        const Operation *operation = extract_operation_of(requests[i]);
        if (operation && starts && !operation->partitions)
            add_sent(visit, &operation->sent, 0, operation->sent.bytes);
        else if (operation && !starts && operation->partitions)
            add_partitions(visit, operation);
    }
}

static void read_arguments(Visit *visit, const char *roles)
{
    int64_t *fields = visit->envelope.fields;
    for (size_t i = 0; roles[i]; i++) {
        Word word = visit->call->args[i];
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
            fields[FIELD_RECEIVE_TAG] = (int)word;
            break;
        case 'k':
            fields[FIELD_REQUESTS] = (int)word;
            break;
        case 'l':
            visit->checksum = (uint32_t)base_hash(word, visit->checksum);
            visit->has_checksum = true;
            break;
        default:
            break;
        }
    }
}

/* Bad arguments are for the call itself to complain about. */
void *extract_visit_begin(Call *call, size_t size)
{
    Visit *visit = extract.spare_frames ? extract.spare_frames : base_alloc(1, size);
    extract.spare_frames = visit->outer;
    visit->call = call;
    visit->envelope = (Envelope){{[FIELD_CALL] = call->id}};
    visit->checksum = 0;
    visit->has_checksum = visit->has_news = false;
    visit->filled = 0;
    visit->comm = LOG_COMM_NONE;
    visit->message = MESSAGE_NONE;
    visit->freed_count = visit->status_count = 0;
    visit->operation = NULL;

    const CallInfo *info = format_call_info(call->id);
    Raised raised = shim_thread.raised;
    read_arguments(visit, info->roles);
    extract_memory_find(call, &visit->sent, &visit->given);
    visit->envelope.fields[FIELD_ROOM] = visit->given.bytes;
    if (extract_is_persistent(info->shape))
        visit->envelope.fields[FIELD_SENT] = visit->sent.bytes;
    else if (info->shape == SHAPE_START ||
             (call->id >= CALL_MPI_Pready && call->id <= CALL_MPI_Pready_range))
        add_persistent(visit, info->shape == SHAPE_START);
    else
        add_sent(visit, &visit->sent, 0, visit->sent.bytes);
    visit->window = extract_window_begin(call);
    shim_thread.raised = raised;
    return visit;
}

void extract_visit_free(Visit *visit)
{
    visit->outer = extract.spare_frames;
    extract.spare_frames = visit;
}

void extract_envelope(Note *note, uint64_t *thread, Envelope *envelope)
{
    *thread = (uint64_t)extract_number(note, shim_threaded ? (int64_t)*thread : 0);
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

static void exchange_statuses(Note *note, const Visit *visit, Word argument, size_t limit)
{
    MPI_Status *statuses = shim_statuses(argument);
    MPI_Status ignored = {0};
    if (!extract_number(note, statuses != NULL)) {
        if (statuses)
            extract_fail("%s asks for a status, which it ignored in the job.",
                         format_call_name(visit->call->id));
        return;
    }
    size_t count = visit->status_count;
    while (count > 0 && extract_status_is_blank(&visit->statuses[count - 1]))
        count--;
    count = extract_size(note, count, limit);
    for (size_t i = 0; i < count; i++)
        exchange_status(note, note->reading ? &ignored : &visit->statuses[i],
                        statuses ? &statuses[i] : &ignored);
}

static void exchange_completion(Note *note, Visit *visit, bool has_outputs)
{
    Completion c;
    shim_completion_read(visit->call, &c);
    size_t limit = (size_t)MAX(c.count, 0);
    if (has_outputs && c.indices && c.number)
        for (int i = 0; i < MIN(*c.number, c.count); i++)
            extract_int(note, &c.indices[i]);
    exchange_statuses(note, visit, *c.statuses, shim_completion_is_plural(&c) ? limit : 1);
    visit->freed_count = extract_size(note, visit->freed_count, limit);
    visit->freed =
        base_reserve(visit->freed, &visit->freed_capacity, visit->freed_count, sizeof(int));
    for (size_t i = 0; i < visit->freed_count; i++)
        visit->freed[i] = (int)extract_size(note, (size_t)visit->freed[i], limit - 1);
}

static void exchange_handles(Note *note, Visit *visit, Shape shape)
{
    if (shape == SHAPE_COMM_CREATE || shape == SHAPE_COMM_GROUP)
        visit->comm = (uint32_t)extract_size(note, visit->comm, UINT32_MAX);
    else if (shape == SHAPE_PROBE)
        visit->message = (MessageKind)extract_size(note, visit->message, MESSAGE_TAKEN);
}

int extract_visit_end(Visit *visit, Note *note, int result)
{
    Call *call = visit->call;
    Shape shape = format_call_info(call->id)->shape;
    bool completes = shape == SHAPE_COMPLETE || shape == SHAPE_PEEK;
    result = extract_result(note, call, result);
    call->missed = extract_number(note, call->missed);
    visit->has_news = extract_number(note, visit->has_news);

    /* A wait that fails may still have completed something. */
    bool has_outputs = result == MPI_SUCCESS || (completes && visit->has_news);
    if (has_outputs)
        extract_outputs(note, call);
    const Word *status = shim_call_arg(call, 's');
    if (completes && !call->missed)
        exchange_completion(note, visit, has_outputs);
    else if (status && !call->missed)
        exchange_statuses(note, visit, *status, 1);
    exchange_handles(note, visit, shape);

    if (visit->given.bytes > 0 && !extract_call_defers(call)) {
        size_t filled = extract_size(note, (size_t)visit->filled, (size_t)visit->given.bytes);
        extract_memory_move(&visit->given, 0, (int64_t)filled);
    }
    extract_operations_exchange(note);
    if (result == MPI_SUCCESS && extract_call_defers(call))
        visit->operation = extract_operation_begin(call, &visit->sent, &visit->given);
    if (result == MPI_SUCCESS)
        extract_window_exchange(call, visit->window, visit->has_news);
    if (result == MPI_SUCCESS && visit->has_checksum)
        extract_note_sent(visit->checksum);
    extract_note_close();
    return result;
}
