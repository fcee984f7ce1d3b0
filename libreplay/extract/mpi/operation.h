/* Operations that outlive their call: requests, one-sided reads and split file reads.
 *
 * Both sides number them alike. The capture alone decides when one's data has arrived, and lists
 * that in a call's note as a Delivery; the serving side only does as the list says.
 */
#ifndef LIBREPLAY_EXTRACT_MPI_OPERATION_H
#define LIBREPLAY_EXTRACT_MPI_OPERATION_H

#include <sys/queue.h>

#include "libreplay/extract/mpi/memory.h"

struct Operation {
    size_t number;
    bool in_use, persistent;
    Memory sent; /* only if it is persistent */
    Memory given;
    int64_t partitions; /* 0 unless it is partitioned */
    Operation *next_free;

    /* The capture's own. */
    bool active;  /* its data has yet to be delivered */
    bool matches; /* a status says how much of `given` is filled */
    bool has_request;
    Operation *same_handle; /* another with the same request handle */
    Word object;            /* the window or file that can complete it, or 0 */
    int target;
    MPI_Request orphan; /* what still receives for it, if the program has freed its request */
    LIST_ENTRY(Operation) link;
};

struct Delivery {
    Operation *operation;
    int64_t offset, size;
    bool is_last; /* the operation ends with it */
};

static inline Operation *extract_operation_of(MPI_Request request)
{
    return base_map_get(&extract.requests, WORD(request), 0);
}

static inline bool extract_is_persistent(Shape shape)
{
    return shape == SHAPE_SEND_INIT || shape == SHAPE_RECV_INIT || shape == SHAPE_PERSISTENT;
}

/* The operation that a successful call has begun, or NULL if there is nothing to keep. */
Operation *extract_operation_begin(Call *call, const Memory *sent, const Memory *given);

/* For the capture: adds to the next list. */
void extract_operation_deliver(Delivery delivery);

/* The list, and its data. */
void extract_operations_exchange(Note *note);

#endif
