/* Sends made from a copy of the data, so that the program can go on before they complete. */
#ifndef LIBSHIM_MPI_OUTBOX_H
#define LIBSHIM_MPI_OUTBOX_H

#include "libshim/mpi/message.h"

typedef struct Parcel Parcel;

struct Parcel {
    MPI_Request request;
    bool synchronous;
    bool borrowed; /* too large to copy: the send still uses the program's buffer */
    size_t capacity;
    Parcel *next;
    _Alignas(16) char data[];
};

/* Starts the send. Returns MPI's result; the parcel is set only on success. */
int shim_outbox_send(const Message *message, bool synchronous, Parcel **parcel);

/* For a parcel whose send has completed. */
void shim_outbox_recycle(Parcel *parcel);

/* Leaves a parcel in the backlog, where its send completes unobserved. */
void shim_outbox_abandon(Parcel *parcel);

/* Recycles some of the backlog that has completed. Returns the memory that the rest takes. */
size_t shim_outbox_tidy(void);

/* Leaves the backlog for MPI_Finalize to complete. */
void shim_outbox_close(void);

#endif
