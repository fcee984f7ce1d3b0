/* Sends made from a copy of the data, so that the program can go on before they complete. */
#ifndef LIBSHIM_MPI_OUTBOX_H
#define LIBSHIM_MPI_OUTBOX_H

#include "libshim/mpi/message.h"

struct Parcel {
    MPI_Request request;
    bool synchronous;
    bool borrowed; /* the send still uses the program's buffer */
    size_t capacity;
    Parcel *next;
    _Alignas(16) char data[];
};

enum {
    SEND_SYNCHRONOUS = 1 << 0,
    SEND_COPIED = 1 << 1,   /* however large it is, for its buffer may be written meanwhile */
    SEND_BORROWED = 1 << 2, /* however small it is, for it will be awaited */
};

/* Starts the send in the manner of the SEND_ bits. Returns MPI's result; the parcel is set only on
 * success. */
int shim_outbox_send(const Message *message, unsigned manner, Parcel **parcel);

/* The manner for the send of a call of SHAPE_SENDRECV, if its buffer cannot be borrowed; or 0. */
static inline unsigned shim_outbox_manner(const Call *call, const Message *out, const Message *in)
{
    return shim_binding->traits[call->id] & TRAIT_REQUEST || in->buffer == out->buffer ? SEND_COPIED
                                                                                       : 0;
}

/* For a parcel whose send has completed. */
void shim_outbox_recycle(Parcel *parcel);

/* Leaves a parcel in the backlog, where its send completes unobserved. */
void shim_outbox_abandon(Parcel *parcel);

/* Recycles some of the backlog that has completed. Returns the memory that the rest takes. */
size_t shim_outbox_tidy(void);

/* Lets go of the backlog. MPICH's MPI_Finalize does not complete it, so the caller has waited. */
void shim_outbox_close(void);

#endif
