#include "libshim/mpi/batch.h"

#include <stdlib.h>
#include <sys/param.h>

#include "libshim/mpi/message.h"

/* Bytes of input. An MPI would read a longer one only once the target has answered. */
enum { MOST_COPIED = 8 << 10 };

/* Bytes of operations and their copies. With more waiting, an operation runs at once. */
enum { MOST_IN_A_BATCH = 4 << 20, MOST_IN_ALL = 64 << 20 };

typedef struct {
    _Alignas(max_align_t) uint32_t size; /* with its data and padding */
    uint32_t copied; /* bytes for each input buffer; 0 if the program's own serve */
    bool holds_types;
    Call call;
    _Alignas(max_align_t) uint8_t data[];
} Operation;

struct Batch {
    size_t size, capacity;
    Order order;
    _Alignas(max_align_t) uint8_t operations[];
};

static bool ignores_input(Call *call)
{
    const Word *op = shim_call_arg(call, 'o');
    return op && HANDLE(MPI_Op, *op) == MPI_NO_OP;
}

/* A call without counts is for a single item of a predefined datatype. */
static Message input_of(Call *call)
{
    if (ignores_input(call))
        return (Message){0};
    const Word *count = shim_call_arg(call, 'n');
    return (Message){.buffer = shim_pointer(call->args[0]),
                     .count = count ? shim_call_count(call, *count) : 1,
                     .type = HANDLE(MPI_Datatype, *shim_call_arg(call, 't'))};
}

/* In a call with counts, it follows the target's rank, displacement and count. */
static Word *target_type(Call *call)
{
    return shim_call_arg(call, 'p') + 3;
}

static void change_type(Word *type, void (*change)(Message *))
{
    Message part = {.count = 1, .type = HANDLE(MPI_Datatype, *type)};
    if (part.type != MPI_DATATYPE_NULL)
        change(&part);
    *type = WORD(part.type);
}

/* The program may free a datatype as soon as its call returns. */
static void change_types(Call *call, void (*change)(Message *))
{
    if (ignores_input(call)) {
        *shim_call_arg(call, 'n') = 0;
        *shim_call_arg(call, 't') = WORD(MPI_BYTE);
    }
    change_type(shim_call_arg(call, 't'), change);
    if (shim_call_arg(call, 'u'))
        change_type(shim_call_arg(call, 'u'), change);
    change_type(target_type(call), change);
}

bool shim_batch_accepts(const Call *call, const Access *access)
{
    const Batch *batch = access->window->targets[access->first].batch;
    return !(shim_binding->traits[call->id] & TRAIT_REQUEST) &&
           (!batch || batch->size < MOST_IN_A_BATCH) && shim_mpi.batches.size < MOST_IN_ALL;
}

/* MPI checks the arguments of an operation on no rank, and then does nothing. */
static int check(Call *call)
{
    Word *rank = shim_call_arg(call, 'p');
    Word target = *rank;
    *rank = (Word)MPI_PROC_NULL;
    int result = shim_forward(call);
    *rank = target;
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
    }
    if (batch->size + size > batch->capacity) {
        batch->capacity = 2 * (batch->size + size);
        batch = base_resize(batch, 1, sizeof *batch + batch->capacity);
    }
    *place = batch;
    Operation *operation = (Operation *)(batch->operations + batch->size);
    operation->size = (uint32_t)size;
    batch->size += size;
    shim_mpi.batches.size += size;
    return operation;
}

/* MPI lets the input stay in the program's buffer. A short one is copied all the same: most MPIs
 * read it at once, and programs get away with reusing it. */
int shim_batch_add(Call *call, const Access *access)
{
    int result = check(call);
    if (result != MPI_SUCCESS)
        return result;
    Message input = input_of(call);
    int64_t bytes = input.count > 0 && input.count <= MOST_COPIED
                        ? input.count * shim_type_plain_size(input.type)
                        : 0;
    input.comm = shim_comm_any();
    if (bytes > MOST_COPIED || input.comm == MPI_COMM_NULL)
        bytes = 0;
    int inputs = call->id == CALL_MPI_Compare_and_swap ? 2 : 1;
    Operation *operation = append(access, (size_t)(inputs * bytes));
    operation->copied = (uint32_t)bytes;
    operation->call = *call;
    for (int i = 0; i < inputs && bytes; i++) {
        input.buffer = shim_pointer(call->args[i]);
        shim_message_pack(&input, operation->data + i * bytes, bytes);
    }
    operation->holds_types =
        shim_call_arg(call, 'n') && (!bytes || shim_call_arg(call, 'm') ||
                                     HANDLE(MPI_Datatype, *target_type(call)) != input.type);
    if (operation->holds_types)
        change_types(&operation->call, shim_message_hold_type);
    return MPI_SUCCESS;
}

/* A local flush promises only that the buffers are free, but programs signal with an accumulate and
 * a local flush, and count on its arrival. A batch that another thread is running may have this
 * thread's operations in it; drawing a ticket is then the way to wait for it. */
int shim_batch_next_due(Call *call, const Window *window, int from)
{
    if (!window || !window->batches || !(shim_binding->traits[call->id] & TRAIT_ENDS_READS))
        return -1;
    const Word *rank = shim_call_arg(call, 'p');
    int last = rank ? MIN((int)*rank, window->size - 1) : window->size - 1;
    for (int at = rank ? MAX((int)*rank, from) : from; at <= last; at++)
        if (window->targets[at].batch || window->targets[at].is_running)
            return at;
    return -1;
}

/* Another thread may have run the batch, and even ended its epoch. */
Access shim_batch_access(Window *window, int target)
{
    const Batch *batch = window->targets[target].batch;
    return (Access){batch ? batch->order : ORDER_DIRECT, window, target, .last = target};
}

static Operation *operation_at(Batch *batch, size_t offset)
{
    return offset < batch->size ? (Operation *)(batch->operations + offset) : NULL;
}

static int issue(Batch *batch, Access *access)
{
    int first_error = MPI_SUCCESS;
    Operation *operation;
    for (size_t at = 0; (operation = operation_at(batch, at)); at += operation->size) {
        Call *call = &operation->call;
        if (operation->copied)
            call->args[0] = (Word)operation->data;
        if (operation->copied && call->id == CALL_MPI_Compare_and_swap)
            call->args[1] = (Word)operation->data + operation->copied;
        int result = shim_epoch_issue(call, access);
        first_error = first_error == MPI_SUCCESS ? result : first_error;
    }
    return first_error;
}

static void release(Batch *batch, bool is_in_use)
{
    Operation *operation;
    for (size_t at = 0; (operation = operation_at(batch, at)); at += operation->size)
        if (operation->holds_types)
            change_types(&operation->call, shim_message_drop_type);
    shim_mpi.batches.size -= batch->size;
    if (is_in_use)
        return;
    free(shim_mpi.batches.spare);
    shim_mpi.batches.spare = batch;
}

int shim_batch_run(Access *access)
{
    Target *target = &access->window->targets[access->first];
    Batch *batch = target->batch;
    if (!batch)
        return MPI_SUCCESS;
    target->batch = NULL;
    target->is_running = true;
    shim_unlock();
    int result = issue(batch, access);
    int flushed = shim_epoch_flush(access);
    shim_lock();
    target->is_running = false;
    access->window->batches--;

    /* An operation that went to the window itself reads its copy until the epoch ends. */
    release(batch, access->is_incomplete);
    return result == MPI_SUCCESS ? flushed : result;
}
