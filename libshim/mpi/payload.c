#include "libshim/mpi/payload.h"

#include <sys/param.h>

#include "libshim/mpi/bits.h"
#include "libshim/mpi/readable.h"

/* On x86-64, Linux puts programs, heaps, libraries and stacks between these multiples of 4 GiB. */
enum { LOWEST_UPPER_HALF = 0x5500, HIGHEST_UPPER_HALF = 0x7fff };

static uint64_t add_loosely(uint64_t state, const uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof state) {
        uint64_t word = 0;
        memcpy(&word, bytes + at, MIN(size - at, sizeof word));
        if (word >> 32 >= LOWEST_UPPER_HALF && word >> 32 <= HIGHEST_UPPER_HALF)
            word = (uint32_t)word;
        state = (state ^ word) * 0x9e3779b97f4a7c15U;
        state = state << 32 | state >> 32;
    }
    return state;
}

static void keep_bytes(Payload *payload, Data *data)
{
    uint8_t *out = payload->bytes;
    for (size_t i = 0; i < data->count; i++) {
        const Message *part = shim_data_part(data, i);
        uint8_t *bytes = shim_bits_open(part);
        out = mempcpy(out, bytes, (size_t)shim_message_bytes(part));
        shim_bits_close(part, bytes, false);
    }
}

void shim_payload_read(Payload *payload, Data *data, uint32_t sum)
{
    *payload = (Payload){.sum = sum};
    uint64_t state = 1;
    bool is_bytes = data->count > 0;
    for (size_t i = 0; i < data->count; i++) {
        const Message *part = shim_data_part(data, i);
        int64_t size = shim_message_bytes(part);
        payload->size += size;
        is_bytes = is_bytes && shim_type_plain_size(part->type) == 1 &&
                   (size <= MESSAGE_ALWAYS_EAGER || shim_message_is_readable(part, size));
        if (is_bytes) {
            uint8_t *bytes = shim_bits_open(part);
            state = add_loosely(state, bytes, (size_t)size);
            shim_bits_close(part, bytes, false);
        }
    }
    payload->loose_sum = is_bytes ? (uint32_t)base_hash(state, 0) | 1 : 0;
    if (shim_payload_is_kept(payload))
        keep_bytes(payload, data);
}

const Payload *shim_payload_of_send(const Message *message)
{
    static _Thread_local Payload payload;
    bool has_buffer = message->buffer || !shim_type_plain_size(message->type);
    Data data = {.count = message->peer != MPI_PROC_NULL && shim_message_bytes(message) > 0 &&
                          has_buffer,
                 .first = *message};
    shim_payload_read(&payload, &data, shim_message_checksum(message));
    return &payload;
}
