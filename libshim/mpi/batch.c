#include "libshim/mpi/batch.h"

#include <stdlib.h>
#include <sys/param.h>

#include "libshim/core/help.h"
#include "libshim/mpi/message.h"

/* Bytes of operations and their copies. Beyond these, an operation runs at once. */
enum { MOST_IN_A_BATCH = 4 << 20, MOST_IN_ALL = 64 << 20 };

/* The arguments of MPI_Accumulate. */
enum { BUFFER, COUNT, TYPE, TARGET, DISPLACEMENT, TARGET_COUNT, TARGET_TYPE };

typedef struct {
    _Alignas(max_align_t) size_t size; /* with its data and padding */
    Call call;
    _Alignas(max_align_t) uint8_t data[];
} Operation;

struct Batch {
    size_t size, capacity;
    Order order;
    void *echo; /* where the ping reads to; NULL if none has been sent */
    MPI_Request ping;
    _Alignas(max_align_t) uint8_t operations[];
};

static Message input_of(const Call *call)
{
    return (Message){.buffer = shim_pointer(call->args[BUFFER]),
                     .count = shim_call_count(call, call->args[COUNT]),
                     .type = HANDLE(MPI_Datatype, call->args[TYPE]),
                     .comm = shim_comm_any()};
}

/* The program may free a datatype as soon as its call returns. */
static void change_target_type(Call *call, void (*change)(Message *))
{
    Message target = {.count = 1, .type = HANDLE(MPI_Datatype, call->args[TARGET_TYPE])};
    change(&target);
    call->args[TARGET_TYPE] = WORD(target.type);
}

bool shim_batch_accepts(Call *call, const Access *access)
{
    if (shim.threaded || shim_call_arg(call, 'B') || shim_binding->traits[call->id] & TRAIT_REQUEST)
        return false;
    Message input = input_of(call);
    if (input.count <= 0 || input.count > MOST_IN_A_BATCH || input.comm == MPI_COMM_NULL)
        return false;
    const Batch *batch = access->window->targets[access->first].batch;
    size_t bytes = (size_t)(input.count * shim_type_plain_size(input.type));
    return bytes > 0 && (batch ? batch->size : 0) + bytes <= MOST_IN_A_BATCH &&
           shim_mpi.batches.size < MOST_IN_ALL;
}

/* MPI checks the arguments of an operation on no rank, and then does nothing. */
static int check(Call *call)
{
    Word target = call->args[TARGET];
    call->args[TARGET] = (Word)MPI_PROC_NULL;
    int result = shim_forward(call);
    call->args[TARGET] = target;
    return result;
}

static Operation *append(const Access *access, size_t data_size)
{
    Batch **place = &access->window->targets[access->first].batch;
    size_t size = roundup(sizeof(Operation) + data_size, _Alignof(Operation));
    Batch *batch = *place;
    if (!batch) {
        batch = shim_mpi.batches.spare ? shim_mpi.batches.spare : base_alloc(1, sizeof *batch);
        shim_mpi.batches.spare = NULL;
        *batch = (Batch){.capacity = batch->capacity, .order = access->order};
        access->window->batches++;
        shim.has_batches = true;
    }
    if (batch->size + size > batch->capacity) {
        batch->capacity = 2 * (batch->size + size);
        batch = base_resize(batch, 1, sizeof *batch + batch->capacity);
    }
    *place = batch;
    Operation *operation = (Operation *)(batch->operations + batch->size);
    operation->size = size;
    batch->size += size;
    shim_mpi.batches.size += size;
    return operation;
}

int shim_batch_add(Call *call, const Access *access)
{
    int result = check(call);
    if (result != MPI_SUCCESS)
        return result;
    Message input = input_of(call);
    int64_t bytes = shim_message_bytes(&input);
    Operation *operation = append(access, (size_t)bytes);
    operation->call = *call;
    shim_message_pack(&input, operation->data, bytes);
    change_target_type(&operation->call, shim_message_hold_type);
    return MPI_SUCCESS;
}

/* Both sides must choose alike, and handles differ. */
static Window *first_with_batches(void)
{
    const Map *windows = &shim_mpi.windows.by_handle;
    Window *first = NULL;
    for (size_t i = 0; i < windows->capacity; i++) {
        Window *window = windows->entries[i].pointer;
        if (window && window->batches && (!first || window->name < first->name))
            first = window;
    }
    return first;
}

/* A put or a get would overtake the batch, and a call on no window may be how the program tells the
 * target, or waits for its answer. A local flush promises only that the buffers are free, but
 * programs count on arrival there too. */
static Window *window_due(Call *call)
{
    uint8_t traits = shim_binding->traits[call->id];
    if (call->id == BATCH_OUTSIDE)
        return first_with_batches();
    if (!shim_call_arg(call, 'w'))
        return traits & TRAIT_REQUEST ? NULL : first_with_batches();
    bool moves_data = shim_call_arg(call, 'b') || shim_call_arg(call, 'B');
    bool is_due =
        moves_data ? format_call_info(call->id)->shape != SHAPE_ATOMIC : traits & TRAIT_ENDS_READS;
    return is_due ? shim_window_of(call) : NULL;
}

bool shim_batch_next_due(Call *call, Access *access)
{
    Window *window = window_due(call);
    if (!window || !window->batches)
        return false;
    int from = window == access->window ? access->first + 1 : 0;
    const Word *rank = shim_call_arg(call, 'w') ? shim_call_arg(call, 'p') : NULL;
    int last = rank ? MIN((int)*rank, window->size - 1) : window->size - 1;
    for (int at = rank ? MAX((int)*rank, from) : from; at <= last; at++) {
        if (window->targets[at].batch) {
            *access = (Access){window->targets[at].batch->order, window, at, .last = at};
            return true;
        }
    }
    return false;
}

/* Reads what the first operation will change, which takes the same answer and no ticket. */
static void send_ping(const Access *access, Batch *batch)
{
    Call *first = &((Operation *)batch->operations)->call;
    Message input = input_of(first);
    const Word *a = first->args;
    batch->echo = base_alloc(1, (size_t)shim_message_bytes(&input));
    batch->ping = MPI_REQUEST_NULL;
    shim_tickets_call(access->window->tickets, access->first, access->first, 1);
    REAL(MPI_Rget_accumulate)
    (NULL, 0, input.type, batch->echo, (int)input.count, input.type, access->first,
     (MPI_Aint)a[DISPLACEMENT], (int)shim_call_count(first, a[TARGET_COUNT]),
     HANDLE(MPI_Datatype, a[TARGET_TYPE]), MPI_NO_OP, shim_epoch_window(access), &batch->ping);
}

static void end_ping(const Access *access, Batch *batch)
{
    if (!batch->echo)
        return;
    REAL(MPI_Wait)(&batch->ping, MPI_STATUS_IGNORE);
    shim_tickets_call(access->window->tickets, access->first, access->first, -1);
    free(batch->echo);
}

bool shim_batch_is_overdue(const Access *access)
{
    if (!shim_help_is_overdue() || !shim_epoch_is_exposed(access))
        return false;
    Batch *batch = access->window->targets[access->first].batch;
    if (!batch->echo)
        send_ping(access, batch);
    int has_answered = false;
    REAL(MPI_Test)(&batch->ping, &has_answered, MPI_STATUS_IGNORE);
    shim_thread.raised.pending = false;
    return has_answered;
}

static Operation *operation_at(Batch *batch, size_t offset)
{
    return offset < batch->size ? (Operation *)(batch->operations + offset) : NULL;
}

static void note(Window *window, int result)
{
    if (window->late_error == MPI_SUCCESS)
        window->late_error = result;
}

void shim_batch_run(Access *access)
{
    Window *window = access->window;
    Batch *batch = window->targets[access->first].batch;
    if (!batch)
        return;
    window->targets[access->first].batch = NULL;
    window->batches--;
    shim_mpi.batches.size -= batch->size;
    shim.has_batches = shim_mpi.batches.size > 0;
    Operation *operation;
    for (size_t at = 0; (operation = operation_at(batch, at)); at += operation->size) {
        operation->call.args[BUFFER] = (Word)operation->data;
        note(window, shim_epoch_issue(&operation->call, access));
    }
    note(window, shim_epoch_flush(access));
    end_ping(access, batch);
    for (size_t at = 0; (operation = operation_at(batch, at)); at += operation->size)
        change_target_type(&operation->call, shim_message_drop_type);

    /* An operation that went to the window itself reads its copy until the epoch ends. */
    if (access->is_incomplete)
        return;
    free(shim_mpi.batches.spare);
    shim_mpi.batches.spare = batch;
}

int shim_batch_result(Window *window, int result)
{
    if (!window || result != MPI_SUCCESS)
        return result;
    result = window->late_error;
    window->late_error = MPI_SUCCESS;
    return result;
}
