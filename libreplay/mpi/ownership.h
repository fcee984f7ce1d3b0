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

#include "libreplay/state.h"
#include "libshim/core/python.h"
#include "libshim/mpi/readable.h"

typedef struct {
    int64_t bytes; /* 0 if no buffer is watched */
    Message message;
    uint64_t hash, call_number;
    const PythonPlace *python; /* or NULL */
    const void *caller;
    CallId call;
    bool is_short, is_direct, is_on_device;
} OwnedBuffer;

/* The call has started a send of this message, which is `bytes` long. */
void replay_ownership_begin(OwnedBuffer *owned, const Call *call, const Message *message,
                            int64_t bytes);

void replay_ownership_end_slowly(OwnedBuffer *owned, const Call *call);

/* Each step is one-to-one, so a change of a single word always shows. */
HOT uint64_t replay_ownership_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

HOT uint64_t replay_ownership_hash(uint64_t hash, const uint8_t *data, size_t size)
{
    for (uint64_t word; size >= sizeof word; data += sizeof word, size -= sizeof word) {
        memcpy(&word, data, sizeof word);
        hash = replay_ownership_mix(hash, word);
    }
    while (size--)
        hash = replay_ownership_mix(hash, *data++);
    return hash;
}

/* Holds the call's return address if that is known to lie in the program. */
HOT const void **replay_ownership_known_caller(const Call *call)
{
    return &replayer.sends.callers[(Word)call->caller % COUNT_OF(replayer.sends.callers)];
}

HOT void replay_ownership_note(OwnedBuffer *owned, const Call *call, const Message *message,
                               int64_t bytes, const void *caller)
{
    owned->bytes = bytes;
    owned->message = *message;
    owned->call = call->id;
    owned->call_number = shim.status->calls;
    owned->caller = caller;
    owned->python = shim_python_caller(caller);
}

/* replay_ownership_begin for a message that shim_message_is_short, which is the call's own. */
HOT void replay_ownership_begin_short(OwnedBuffer *owned, const Call *call, int64_t bytes)
{
    Message message = shim_message(call);
    if (UNLIKELY(*replay_ownership_known_caller(call) != call->caller ||
                 replayer.sends.is_under_memcheck)) {
        Message copy = shim_message(call);
        replay_ownership_begin(owned, call, &copy, bytes);
        return;
    }
    replay_ownership_note(owned, call, &message, bytes, call->caller);
    owned->is_short = owned->is_direct = true;
    owned->is_on_device = false;
    owned->hash = replay_ownership_hash(0, message.buffer, (size_t)bytes);
}

/* The call tells the program that the send is complete; or with NULL, none ever will. */
HOT void replay_ownership_end(OwnedBuffer *owned, const Call *call)
{
    const void *buffer = owned->message.buffer;
    if (LIKELY(owned->is_short && shim_device_is_home(buffer, owned->bytes) &&
               replay_ownership_hash(0, buffer, (size_t)owned->bytes) == owned->hash))
        owned->bytes = 0;
    else
        replay_ownership_end_slowly(owned, call);
}

#endif
