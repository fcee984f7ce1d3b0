#include "libshim/mpi/bits.h"

#include <float.h>
#include <stdlib.h>

typedef enum { NUMBERS_EXACT, NUMBERS_FLOATING, NUMBERS_PADDED } Numbers;

/* The x87's format fills only this much of a long double. */
enum { EXTENDED_DIGITS = 64, EXTENDED_BYTES = 10 };

/* Which predefined datatypes there are differs between MPIs, but their names tell. */
static Numbers numbers_in(MPI_Datatype type)
{
    if (LIKELY(type == shim_mpi.bits.type))
        return (Numbers)shim_mpi.bits.numbers;
    if (!shim_type_plain_size(type))
        return NUMBERS_FLOATING;
    char name[2 * MPI_MAX_OBJECT_NAME] = "";
    int length;
    REAL(MPI_Type_get_name)(type, name, &length);
    static const char *const words[] = {"FLOAT", "DOUBLE", "REAL", "COMPLEX"};
    Numbers numbers = NUMBERS_EXACT;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strstr(name, words[i]))
            numbers = NUMBERS_FLOATING;
    if (LDBL_MANT_DIG == EXTENDED_DIGITS && strstr(name, "LONG_DOUBLE"))
        numbers = NUMBERS_PADDED;
    shim_mpi.bits.type = type;
    shim_mpi.bits.numbers = (int)numbers;
    return numbers;
}

static bool is_exact(MPI_Op operation)
{
    const MPI_Op exact[] = {MPI_MAX, MPI_MIN, MPI_MAXLOC, MPI_MINLOC, MPI_LAND,    MPI_BAND,
                            MPI_LOR, MPI_BOR, MPI_LXOR,   MPI_BXOR,   MPI_REPLACE, MPI_NO_OP};
    for (size_t i = 0; i < COUNT_OF(exact); i++)
        if (operation == exact[i])
            return true;
    return false;
}

bool shim_bits_can_vary(MPI_Op operation, MPI_Datatype type)
{
    return (operation == MPI_SUM || !is_exact(operation)) && numbers_in(type) != NUMBERS_EXACT;
}

bool shim_bits_is_users(MPI_Op operation)
{
    return operation != MPI_SUM && operation != MPI_PROD && !is_exact(operation);
}

static inline uint64_t mix(uint64_t state, const void *bytes, size_t size)
{
    uint64_t word = 0;
    memcpy(&word, bytes, size);
    state = (state ^ word) * 0x9e3779b97f4a7c15U;
    return state << 32 | state >> 32;
}

/* This is on by default, and zlib's checksums take longer than the reduction itself. Separate lanes
 * let the processor keep up with memory. */
static uint64_t mix_all(uint64_t state, const uint8_t *bytes, size_t size)
{
    enum { WORD_SIZE = sizeof state, LANES = 4, STEP = LANES * WORD_SIZE };
    if (size >= STEP) {
        uint64_t lanes[LANES] = {0};
        for (; size >= STEP; size -= STEP)
#pragma GCC unroll 4
            for (int i = 0; i < LANES; i++, bytes += WORD_SIZE)
                lanes[i] = mix(lanes[i], bytes, WORD_SIZE);
        for (int i = 0; i < LANES; i++)
            state = mix(state, &(uint64_t){lanes[i]}, WORD_SIZE);
    }
    for (; size >= WORD_SIZE; size -= WORD_SIZE, bytes += WORD_SIZE)
        state = mix(state, bytes, WORD_SIZE);
    return size ? mix(state, bytes, size) : state;
}

uint32_t shim_bits_checksum(uint32_t sum, Data *data)
{
    uint64_t state = sum;
    for (size_t i = 0; i < data->count; i++) {
        const Message *part = shim_data_part(data, i);
        size_t size = (size_t)shim_message_bytes(part);
        uint8_t *bytes = shim_bits_open(part);
        if (!bytes)
            continue;
        if (numbers_in(part->type) == NUMBERS_PADDED)
            for (size_t at = 0; at + sizeof(long double) <= size; at += sizeof(long double))
                state = mix_all(state, bytes + at, EXTENDED_BYTES);
        else
            state = mix_all(state, bytes, size);
        shim_bits_close(part, bytes, false);
    }
    return (uint32_t)base_hash(state, 0);
}

/* The program may free a communicator while an operation on it is pending. */
static Message packable(const Message *part)
{
    Message copy = *part;
    copy.comm = shim_comm_any();
    return copy;
}

uint8_t *shim_bits_open(const Message *part)
{
    int64_t size = shim_message_bytes(part);
    if (LIKELY(shim_message_is_direct(part, size)))
        return part->buffer;
    if (size > MESSAGE_MAX_COPY && !shim_type_plain_size(part->type))
        return NULL;
    Raised raised = shim_thread.raised;
    uint8_t *bytes = base_alloc((size_t)size, 1);
    Message message = packable(part);
    shim_message_pack(&message, bytes, size);
    shim_thread.raised = raised;
    return bytes;
}

void shim_bits_close(const Message *part, uint8_t *bytes, bool changed)
{
    if (LIKELY(bytes == part->buffer))
        return;
    Message message = packable(part);
    if (changed)
        shim_message_unpack(&message, bytes, shim_message_bytes(part));
    free(bytes);
}
