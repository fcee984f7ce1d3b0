/* Where the data is that a collective takes from this rank, and the data that it gives it.
 *
 * Only the arguments that mean something on this rank are read: MPI lets the others be anything.
 */
#ifndef LIBSHIM_MPI_COLLECTIVE_H
#define LIBSHIM_MPI_COLLECTIVE_H

#include "libshim/mpi/message.h"

/* Stretches of memory, none of them empty. A zeroed Data has none. Each one's `peer` is the number
 * of its block. */
typedef struct Data {
    size_t count;
    Message first;
    Message *rest;
} Data;

static inline Message *shim_data_part(Data *data, size_t index)
{
    return index ? &data->rest[index - 1] : &data->first;
}

/* For a call of SHAPE_COLLECTIVE or SHAPE_PERSISTENT. With MPI_IN_PLACE, only a reduction takes
 * anything: what the others leave in place is part of what they give. */
void shim_collective_input(Call *call, Data *data);
void shim_collective_output(Call *call, Data *data);

/* Frees `rest`. */
void shim_data_free(Data *data);

#endif
