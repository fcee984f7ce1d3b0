#include "libreplay/extract/mpi/memory.h"

#include <sys/param.h>

#include "libshim/mpi/bits.h"

/* Items with gaps are packed this many bytes at a time, or singly if they are larger. */
enum { BATCH = 256 << 10 };

static void clear(Memory *memory)
{
    memory->count = 0;
    memory->bytes = 0;
}

static void add(Memory *memory, Message piece)
{
    int64_t bytes = shim_message_bytes(&piece);
    if (bytes <= 0 || (!piece.buffer && shim_type_plain_size(piece.type)))
        return;
    if (memory->count == memory->capacity)
        memory->pieces =
            base_reserve(memory->pieces, &memory->capacity, memory->count + 1, sizeof piece);
    memory->pieces[memory->count++] = piece;
    memory->bytes += bytes;
}

static void add_collective(Memory *memory, Call *call, void (*find)(Call *, Data *))
{
    Data data;
    find(call, &data);
    for (size_t i = 0; i < data.count; i++)
        add(memory, *shim_data_part(&data, i));
    shim_data_free(&data);
}

/* A buffer is followed by its count and datatype, unless it holds one item or partitions. */
static void add_buffer(Memory *memory, Call *call, const char *roles, const Word *buffer)
{
    const char *role = &roles[buffer - call->args];
    const Word *type = shim_call_arg(call, 't');
    int64_t count = 1;
    if (role[1] == 'n' || role[1] == 'm') {
        count = shim_call_count(call, buffer[1]);
        type = &buffer[2];
    } else if (role[2] == 'n') {
        count = (int)buffer[1] * (int64_t)buffer[2];
    }
    if (type)
        add(memory, (Message){shim_pointer(*buffer), count, .type = HANDLE(MPI_Datatype, *type)});
}

static bool is_nobody(const Word *peer)
{
    return peer && (int)*peer == MPI_PROC_NULL;
}

void extract_memory_find(Call *call, Memory *sent, Memory *given)
{
    const CallInfo *info = format_call_info(call->id);
    const Word *in = shim_call_arg(call, 'B');
    const Word *out = shim_call_arg(call, 'b');
    clear(sent);
    clear(given);
    if (!in && !out)
        return;
    if (info->flow != FLOW_NONE) {
        bool swaps = shim_pointer(call->args[0]) == MPI_IN_PLACE &&
                     (info->flow == FLOW_ALLTOALL || info->flow == FLOW_NEIGHBOR_ALLTOALL);
        add_collective(sent, call, swaps ? shim_collective_output : shim_collective_input);
        add_collective(given, call, shim_collective_output);
        return;
    }
    const Word *destination = shim_call_arg(call, 'p');
    const Word *source = shim_call_arg(call, 'P');
    const Word *operation = shim_call_arg(call, 'o');
    if (!out && info->shape == SHAPE_SENDRECV)
        out = in;
    if (out && !is_nobody(destination) && !(operation && HANDLE(MPI_Op, *operation) == MPI_NO_OP))
        add_buffer(sent, call, info->roles, out);
    if (in && !is_nobody(source ? source : destination))
        add_buffer(given, call, info->roles, in);
}

void extract_memory_hold(Memory *memory, const Memory *from)
{
    clear(memory);
    for (size_t i = 0; i < from->count; i++) {
        add(memory, from->pieces[i]);
        shim_message_hold_type(&memory->pieces[i]);
    }
}

void extract_memory_release(Memory *memory)
{
    for (size_t i = 0; i < memory->count; i++)
        shim_message_drop_type(&memory->pieces[i]);
    clear(memory);
}

/* A place in a Memory, and the number of bytes to go from there. */
typedef struct {
    const Message *piece;
    int64_t offset, left;
} Walk;

/* The next items, and how many of their bytes are wanted; 0 at the end. */
static int64_t next_batch(Walk *walk, Message *batch)
{
    if (walk->left <= 0)
        return 0;
    for (; walk->offset >= shim_message_bytes(walk->piece); walk->piece++)
        walk->offset -= shim_message_bytes(walk->piece);
    *batch = *walk->piece;
    int64_t item = shim_type_size(batch->type);
    int64_t size = MIN(walk->left, batch->count * item - walk->offset);
    MPI_Count lower;
    MPI_Count extent = item;
    if (!shim_type_plain_size(batch->type)) {
        REAL(MPI_Type_get_extent_x)(batch->type, &lower, &extent);
        size = MIN(size, MAX(BATCH / item, 1) * item);
    }
    batch->buffer = shim_pointer((Word)batch->buffer + (Word)(walk->offset / item * extent));
    batch->count = (size + item - 1) / item;
    walk->offset += size;
    walk->left -= size;
    return size;
}

/* Addresses, which dynamic windows have ranks send, differ in every run. */
uint32_t extract_memory_checksum(const Memory *memory, int64_t offset, int64_t size,
                                 uint32_t checksum)
{
    Data data = {.count = 1};
    for (Walk walk = {memory->pieces, offset, size}; next_batch(&walk, &data.first);)
        if (data.first.type != MPI_AINT)
            checksum = shim_bits_checksum(checksum, &data);
    return checksum;
}

/* A message may end within an item, whose other bytes stay as they are. */
void extract_memory_move(const Memory *memory, int64_t offset, int64_t size)
{
    Walk walk = {memory->pieces, offset, size};
    Message batch;
    for (int64_t part; (part = next_batch(&walk, &batch));) {
        uint8_t *bytes = shim_bits_open(&batch);
        if (!bytes)
            extract_fail("calls %s with items of over 1 GiB, which an extract cannot hold",
                         format_call_name(shim_thread.call->id));
        extract_move(SECTION_DATA, bytes, (size_t)part);
        shim_bits_close(&batch, bytes, extract.serving);
    }
    extract.totals.received += (uint64_t)size;
}
