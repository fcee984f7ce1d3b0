/* The bits of a collective's data: whether they can depend on MPI's algorithm, and their checksum.
 */
#ifndef LIBSHIM_MPI_BITS_H
#define LIBSHIM_MPI_BITS_H

#include "libshim/mpi/collective.h"

/* Whether the order of a reduction's terms can matter. A derived datatype may hold anything. */
bool shim_bits_can_vary(MPI_Op operation, MPI_Datatype type);

/* Whether the program has made this operation. */
bool shim_bits_is_users(MPI_Op operation);

/* Continues the checksum `sum`. It leaves out gaps, and the padding of a long double. */
uint32_t shim_bits_checksum(uint32_t sum, Data *data);

/* The part's bytes without gaps: its own buffer, or a copy in the host's memory. NULL if it has
 * gaps and is too large to copy. */
uint8_t *shim_bits_open(const Message *part);

/* If the bytes were `changed`, the part gets them. */
void shim_bits_close(const Message *part, uint8_t *bytes, bool changed);

#endif
