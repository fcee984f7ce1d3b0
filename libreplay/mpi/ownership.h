/* Notices a buffer that the program changes while a nonblocking send owns it.
 *
 *     MPI_Isend(buffer, &request)
 *     buffer[0] = 2                   the receiver gets this or not, as timing has it
 *     MPI_Wait(&request)
 *
 * The record does not say which it got, and a replay that sends from a copy would hide the bug. So
 * the data is hashed at both calls, and a difference is reported with their places.
 */
#ifndef LIBREPLAY_MPI_OWNERSHIP_H
#define LIBREPLAY_MPI_OWNERSHIP_H

#include "libshim/core/python.h"
#include "libshim/mpi/message.h"

typedef struct {
    int64_t bytes; /* 0 if no buffer is watched */
    Message message;
    uint64_t hash, call_number;
    const PythonPlace *python; /* or NULL */
    const void *caller;
    CallId call;
    bool is_direct, is_on_device;
} OwnedBuffer;

/* The call has started a send of this message, which is `bytes` long. */
void replay_ownership_begin(OwnedBuffer *owned, const Call *call, const Message *message,
                            int64_t bytes);

/* The call tells the program that the send is complete; or with NULL, none ever will. */
void replay_ownership_end(OwnedBuffer *owned, const Call *call);

#endif
