/* The memory that a call sends or fills, and its contents as bytes without gaps. */
#ifndef LIBREPLAY_EXTRACT_MPI_MEMORY_H
#define LIBREPLAY_EXTRACT_MPI_MEMORY_H

#include "libreplay/extract/serialize.h"
#include "libshim/mpi/message.h"

/* A zeroed one is empty. */
typedef struct {
    Message *pieces; /* each has only a buffer, a count and a datatype */
    size_t count, capacity;
    int64_t bytes;
} Memory;

/* From the call's roles. Passes over whatever MPI ignores on this rank, or is going to refuse. */
void extract_memory_find(Call *call, Memory *sent, Memory *given);

/* Copies `from` so that the program may free its datatypes, until extract_memory_release. */
void extract_memory_hold(Memory *memory, const Memory *from);
void extract_memory_release(Memory *memory);

/* These work on `size` bytes from `offset`, which is at the start of an item. */
uint32_t extract_memory_checksum(const Memory *memory, int64_t offset, int64_t size,
                                 uint32_t checksum);
void extract_memory_move(const Memory *memory, int64_t offset, int64_t size);

#endif
