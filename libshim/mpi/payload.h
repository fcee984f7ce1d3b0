/* What --verify keeps of a message's or a collective's data, besides its checksum.
 *
 * A checksum tells that data differs, but not how. So short data is kept whole.
 *
 * A struct that is sent as bytes also takes its padding along, which holds whatever the stack held:
 *
 *     struct { double cut; int dim; }     ... | dim | 00007ffd |     in one run
 *                                         ... | dim | 00007ffe |     in the next
 *
 * That is mostly zero or the upper half of an address, which moves from run to run. So bytes get a
 * second checksum that takes such halves for zero, and a replay in which only that one agrees says
 * so and goes on.
 */
#ifndef LIBSHIM_MPI_PAYLOAD_H
#define LIBSHIM_MPI_PAYLOAD_H

#include "libshim/mpi/collective.h"

enum { PAYLOAD_MOST_KEPT = 64 };

typedef struct Payload {
    uint32_t sum;
    uint32_t loose_sum; /* 0 unless the data is of a datatype of single bytes */
    int64_t size;
    uint8_t bytes[PAYLOAD_MOST_KEPT]; /* if there are no more */
} Payload;

void shim_payload_read(Payload *payload, Data *data, uint32_t sum);

/* The same for a send. It lasts until this thread's next one. */
const Payload *shim_payload_of_send(const Message *message);

static inline bool shim_payload_is_kept(const Payload *payload)
{
    return payload->size > 0 && payload->size <= PAYLOAD_MOST_KEPT;
}

/* An event's value. */
static inline uint64_t shim_payload_value(const Payload *payload)
{
    return (uint64_t)payload->loose_sum << 32 | payload->sum;
}

#endif
