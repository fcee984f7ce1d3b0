#include "libshim/mpi/outbox.h"

#include <stdlib.h>
#include <sys/param.h>

enum { SMALL = 256, SMALL_SPARES = 1024, MAX_LARGE_SPARE = 32 << 20, MPI_OVERHEAD = 1024 };

static Parcel *take_parcel(size_t size)
{
    Parcel *parcel = shim_mpi.sends.small_spares;
    if (size <= SMALL && parcel) {
        shim_mpi.sends.small_spares = parcel->next;
        shim_mpi.sends.small_spare_count--;
    } else if (size > SMALL && shim_mpi.sends.large_spare &&
               shim_mpi.sends.large_spare->capacity >= size &&
               shim_mpi.sends.large_spare->capacity / 4 <= size) {
        parcel = shim_mpi.sends.large_spare;
        shim_mpi.sends.large_spare = NULL;
    } else {
        size = MAX(size, SMALL);
        parcel = base_resize(NULL, 1, sizeof *parcel + size);
        parcel->capacity = size;
    }
    return parcel;
}

void shim_outbox_recycle(Parcel *parcel)
{
    if (parcel->capacity == SMALL && shim_mpi.sends.small_spare_count < SMALL_SPARES) {
        parcel->next = shim_mpi.sends.small_spares;
        shim_mpi.sends.small_spares = parcel;
        shim_mpi.sends.small_spare_count++;
    } else if (parcel->capacity > SMALL && parcel->capacity <= MAX_LARGE_SPARE) {
        free(shim_mpi.sends.large_spare);
        shim_mpi.sends.large_spare = parcel;
    } else {
        free(parcel);
    }
}

int shim_outbox_send(const Message *message, unsigned manner, Parcel **parcel)
{
    bool synchronous = manner & SEND_SYNCHRONOUS;
    int64_t bytes = message->peer == MPI_PROC_NULL ? 0 : shim_message_bytes(message);
    bool borrowed = manner & SEND_BORROWED || (bytes > MESSAGE_MAX_COPY && !(manner & SEND_COPIED));
    Parcel *made = take_parcel(borrowed ? 0 : (size_t)bytes);
    made->synchronous = synchronous;
    made->borrowed = borrowed;
    Message copy = *message;
    int result = MPI_SUCCESS;
    if (bytes > 0 && !borrowed) {
        result = shim_message_pack(message, made->data, bytes);
        copy.buffer = made->data;
        if (!shim_type_plain_size(message->type)) {
            copy.count = bytes;
            copy.type = MPI_PACKED;
        }
    }
    if (result == MPI_SUCCESS)
        result = shim_message_start(synchronous ? CALL_MPI_Issend : CALL_MPI_Isend, &copy,
                                    &made->request);
    if (result == MPI_SUCCESS)
        *parcel = made;
    else
        shim_outbox_recycle(made);
    return result;
}

static void push(Parcel *parcel)
{
    parcel->next = NULL;
    *(shim_mpi.sends.first ? &shim_mpi.sends.last->next : &shim_mpi.sends.first) = parcel;
    shim_mpi.sends.last = parcel;
    shim_mpi.sends.backlog_size += parcel->capacity + MPI_OVERHEAD;
}

static Parcel *pop(void)
{
    Parcel *parcel = shim_mpi.sends.first;
    shim_mpi.sends.first = parcel->next;
    shim_mpi.sends.backlog_size -= parcel->capacity + MPI_OVERHEAD;
    return parcel;
}

/* One that has not completed goes to the back, so it cannot hide the others for good. */
size_t shim_outbox_tidy(void)
{
    for (int done = true; shim_mpi.sends.first && done;) {
        Parcel *parcel = pop();
        REAL(MPI_Test)(&parcel->request, &done, MPI_STATUS_IGNORE);
        if (done)
            shim_outbox_recycle(parcel);
        else
            push(parcel);
    }
    return shim_mpi.sends.backlog_size;
}

void shim_outbox_abandon(Parcel *parcel)
{
    push(parcel);
    shim_outbox_tidy();
}

/* MPI may read a freed send's data until Finalize returns, so the parcels stay. */
void shim_outbox_close(void)
{
    while (shim_outbox_tidy() > 0) {
        Parcel *parcel = pop();
        REAL(MPI_Request_free)(&parcel->request);
        parcel->next = shim_mpi.sends.kept;
        shim_mpi.sends.kept = parcel;
    }
}
