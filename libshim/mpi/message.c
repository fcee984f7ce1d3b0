#include "libshim/mpi/message.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

Word *shim_message_pair(Call *call, Message *out, Message *in)
{
    Word *comm = shim_call_arg(call, 'c');
    *out = shim_message(call);
    out->comm = HANDLE(MPI_Comm, *comm);
    *in = *out;
    in->peer = (int)comm[-2];
    in->tag = (int)comm[-1];
    const Word *count = shim_call_arg(call, 'm');
    if (count) {
        in->buffer = shim_pointer(count[-1]);
        in->count = shim_call_count(call, count[0]);
        in->type = HANDLE(MPI_Datatype, count[1]);
    }
    return comm + 1;
}

/* An invalid datatype is for the program's own call to complain about. */
int64_t shim_type_ask_size(MPI_Datatype type)
{
    Raised raised = shim_thread.raised;
    MPI_Count size = 0;
    if (type && type != MPI_DATATYPE_NULL)
        REAL(MPI_Type_size_x)(type, &size);
    shim_thread.raised = raised;
    return size;
}

static bool is_predefined(MPI_Datatype type)
{
#ifdef OPEN_MPI
    int ignored;
    int combiner = MPI_UNDEFINED;
    REAL(MPI_Type_get_envelope)(type, &ignored, &ignored, &ignored, &combiner);
    return combiner == MPI_COMBINER_NAMED;
#elif defined(MPI_ABI_VERSION)
    return WORD(type) < 4096; /* the standard keeps these values for predefined handles */
#else
    /* MPI_Type_get_envelope refuses datatypes that were made with large counts. */
    return WORD(type) >> 30 == 1;
#endif
}

void shim_type_learn(MPI_Datatype type, PlainType *entry)
{
    MPI_Count size = shim_type_ask_size(type);
    MPI_Count lower;
    MPI_Count extent = 0;
    if (size > 0 && is_predefined(type))
        REAL(MPI_Type_get_extent_x)(type, &lower, &extent);
    *entry = (PlainType){type, extent == size ? (int32_t)size : 0};
}

static int convert_once(const Message *message, void *data, int bytes, bool packs)
{
    Message m = *message;
    int count = (int)m.count;
    int position = 0;

    /* MPICH refuses MPI_BOTTOM here, so the addresses are made relative to some other. */
    if (message->buffer == MPI_BOTTOM) {
        REAL(MPI_Type_create_hindexed)(1, &count, &(MPI_Aint){-(MPI_Aint)data}, m.type, &m.type);
        REAL(MPI_Type_commit)(&m.type);
        m.buffer = data;
        count = 1;
    }
    int result = packs ? REAL(MPI_Pack)(m.buffer, count, m.type, data, bytes, &position, m.comm)
                       : REAL(MPI_Unpack)(data, bytes, &position, m.buffer, count, m.type, m.comm);
    if (message->buffer == MPI_BOTTOM)
        REAL(MPI_Type_free)(&m.type);
    return result;
}

/* MPI_Pack counts bytes in an int, so long data goes in batches of whole items. */
static int convert(const Message *message, uint8_t *data, int64_t bytes, bool packs)
{
    if (LIKELY(bytes <= INT_MAX))
        return convert_once(message, data, (int)bytes, packs);
    int64_t item = shim_type_size(message->type);
    if (item > INT_MAX)
        base_fatal("cannot copy a datatype of %lld bytes; the limit is %d", (long long)item,
                   INT_MAX);
    MPI_Count extent;
    REAL(MPI_Type_get_extent_x)(message->type, &(MPI_Count){0}, &extent);
    Message batch = *message;
    int result = MPI_SUCCESS;
    for (int64_t at = 0; at < message->count && result == MPI_SUCCESS; at += batch.count) {
        batch.buffer = shim_pointer((Word)message->buffer + (Word)(at * extent));
        batch.count = MIN(message->count - at, INT_MAX / MAX(item, 1));
        result = convert_once(&batch, data + at * item, (int)(batch.count * item), packs);
    }
    return result;
}

static bool needs_holding(const Message *message)
{
    return message->count > 0 && !shim_type_plain_size(message->type);
}

/* MPI_Type_dup would run the datatype's attribute callbacks. */
void shim_message_hold_type(Message *message)
{
    if (needs_holding(message)) {
        REAL(MPI_Type_contiguous)(1, message->type, &message->type);
        REAL(MPI_Type_commit)(&message->type);
    }
}

void shim_message_drop_type(Message *message)
{
    if (needs_holding(message))
        REAL(MPI_Type_free)(&message->type);
}

int shim_message_pack(const Message *message, void *data, int64_t bytes)
{
    if (bytes == 0)
        return MPI_SUCCESS;
    if (!shim_message_is_direct(message, bytes))
        return convert(message, data, bytes, true);
    memcpy(data, message->buffer, (size_t)bytes);
    return MPI_SUCCESS;
}

int shim_message_unpack(const Message *message, void *data, int64_t bytes)
{
    return convert(message, data, bytes, false);
}
