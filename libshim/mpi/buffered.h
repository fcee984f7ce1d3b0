/* Sends made from a copy of the data, so that the program can go on before they complete. */
#ifndef LIBSHIM_MPI_BUFFERED_H
#define LIBSHIM_MPI_BUFFERED_H

#include "libshim/mpi/readable.h"

struct BufferedSend {
    MPI_Request request;
    MPI_Comm comm;
    bool synchronous;
    bool borrowed; /* the send still uses the program's buffer */
    size_t capacity;
    BufferedSend *next;
    _Alignas(16) char data[];
};

enum {
    SEND_SYNCHRONOUS = 1 << 0,
    SEND_COPIED = 1 << 1,   /* however large it is, for its buffer may be written meanwhile */
    SEND_BORROWED = 1 << 2, /* however small it is, for it will be awaited */
};

/* Starts the send with the SEND_ bits in `options`. The buffer is also borrowed if it cannot all be
 * read, or if it is large and the copies under way take too much room. Returns MPI's result;
 * *buffered is set only on success. */
int shim_buffered_send(const Message *message, unsigned options, BufferedSend **buffered);

/* For a send that has completed. */
void shim_buffered_recycle(BufferedSend *buffered);

/* Gives the first of the small spares, if there is one. */
BufferedSend *shim_buffered_take_short(MPI_Comm comm);

/* shim_buffered_send without options, for a message that shim_message_is_short. Most of these
 * complete at once, and *buffered is then NULL. */
HOT int shim_buffered_send_short(const Message *message, int64_t bytes, BufferedSend **buffered)
{
    if (UNLIKELY(!shim_mpi.sends.small_spares))
        shim_buffered_recycle(shim_buffered_take_short(message->comm));
    BufferedSend *spare = shim_mpi.sends.small_spares;
    shim_mpi.sends.small_spares = spare->next; /* MPI may call the program, which may send */
    memcpy(spare->data, message->buffer, (size_t)bytes);
    int result = REAL(MPI_Isend)(spare->data, (int)message->count, message->type, message->peer,
                                 message->tag, message->comm, &spare->request);
    spare->next = shim_mpi.sends.small_spares;
    shim_mpi.sends.small_spares = spare;
    bool is_over = result != MPI_SUCCESS || shim_request_is_shared(spare->request);
    *buffered = LIKELY(is_over) ? NULL : shim_buffered_take_short(message->comm);
    return result;
}

/* The options for the send of a call of SHAPE_SENDRECV, if its buffer cannot be borrowed; or 0. */
static inline unsigned shim_buffered_options(const Call *call, const Message *out,
                                             const Message *in)
{
    return shim_binding->traits[call->id] & TRAIT_REQUEST || in->buffer == out->buffer ? SEND_COPIED
                                                                                       : 0;
}

/* Leaves a send in the backlog, where it completes unobserved. */
void shim_buffered_abandon(BufferedSend *buffered);

/* Recycles some of the backlog that has completed. Returns the memory that the rest takes. */
size_t shim_buffered_tidy(void);

/* Whether the backlog has a send on this communicator. MPI_Comm_disconnect may wait for it. */
bool shim_buffered_uses(MPI_Comm comm);

/* Lets go of the backlog. MPICH's MPI_Finalize does not complete it, so the caller has waited. */
void shim_buffered_close(void);

#endif
