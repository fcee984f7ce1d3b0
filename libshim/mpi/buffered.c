#include "libshim/mpi/buffered.h"

#include <stdlib.h>
#include <sys/param.h>

#include "libshim/mpi/readable.h"

enum {
    SMALL = MESSAGE_ALWAYS_EAGER,
    SMALL_SPARES = 1024,
    MAX_LARGE_SPARE = 32 << 20,
    MPI_OVERHEAD = 1024
};

/* A message is seldom eager beyond the first of these. */
enum { LARGE = 256 << 10, MOST_COPIED = 128 << 20 };

static BufferedSend *take_buffer(size_t size)
{
    BufferedSend *buffered = shim_mpi.sends.small_spares;
    if (size <= SMALL && buffered) {
        shim_mpi.sends.small_spares = buffered->next;
        shim_mpi.sends.small_spare_count--;
    } else if (size > SMALL && shim_mpi.sends.large_spare &&
               shim_mpi.sends.large_spare->capacity >= size &&
               shim_mpi.sends.large_spare->capacity / 4 <= size) {
        buffered = shim_mpi.sends.large_spare;
        shim_mpi.sends.large_spare = NULL;
    } else {
        size = MAX(size, SMALL);
        buffered = base_resize(NULL, 1, sizeof *buffered + size);
        buffered->capacity = size;
    }
    shim_mpi.sends.copied += buffered->capacity;
    return buffered;
}

void shim_buffered_recycle(BufferedSend *buffered)
{
    shim_mpi.sends.copied -= buffered->capacity;
    if (buffered->capacity == SMALL && shim_mpi.sends.small_spare_count < SMALL_SPARES) {
        buffered->next = shim_mpi.sends.small_spares;
        shim_mpi.sends.small_spares = buffered;
        shim_mpi.sends.small_spare_count++;
    } else if (buffered->capacity > SMALL && buffered->capacity <= MAX_LARGE_SPARE) {
        free(shim_mpi.sends.large_spare);
        shim_mpi.sends.large_spare = buffered;
    } else {
        free(buffered);
    }
}

static bool must_borrow(const Message *message, int64_t bytes, unsigned options)
{
    if (bytes > LARGE && !(options & SEND_COPIED) &&
        shim_mpi.sends.copied + (size_t)bytes > MOST_COPIED)
        return true;
    return !shim_message_is_readable(message, bytes);
}

int shim_buffered_send(const Message *message, unsigned options, BufferedSend **buffered)
{
    bool synchronous = options & SEND_SYNCHRONOUS;
    int64_t bytes = message->peer == MPI_PROC_NULL ? 0 : shim_message_bytes(message);
    bool borrowed = options & SEND_BORROWED || (UNLIKELY(bytes > MESSAGE_ALWAYS_EAGER) &&
                                                must_borrow(message, bytes, options));
    BufferedSend *made = take_buffer(borrowed ? 0 : (size_t)bytes);
    made->comm = message->comm;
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
        *buffered = made;
    else
        shim_buffered_recycle(made);
    return result;
}

BufferedSend *shim_buffered_take_short(MPI_Comm comm)
{
    BufferedSend *made = take_buffer(SMALL);
    made->comm = comm;
    made->synchronous = made->borrowed = false;
    return made;
}

static void push(BufferedSend *buffered)
{
    buffered->next = NULL;
    *(shim_mpi.sends.first ? &shim_mpi.sends.last->next : &shim_mpi.sends.first) = buffered;
    shim_mpi.sends.last = buffered;
    shim_mpi.sends.backlog_size += buffered->capacity + MPI_OVERHEAD;
}

static BufferedSend *pop(void)
{
    BufferedSend *buffered = shim_mpi.sends.first;
    shim_mpi.sends.first = buffered->next;
    shim_mpi.sends.backlog_size -= buffered->capacity + MPI_OVERHEAD;
    return buffered;
}

/* One that has not completed goes to the back, so it cannot hide the others for good. */
size_t shim_buffered_tidy(void)
{
    for (int done = true; shim_mpi.sends.first && done;) {
        BufferedSend *buffered = pop();
        REAL(MPI_Test)(&buffered->request, &done, MPI_STATUS_IGNORE);
        if (done)
            shim_buffered_recycle(buffered);
        else
            push(buffered);
    }
    return shim_mpi.sends.backlog_size;
}

void shim_buffered_abandon(BufferedSend *buffered)
{
    push(buffered);
    shim_buffered_tidy();
}

bool shim_buffered_uses(MPI_Comm comm)
{
    shim_buffered_tidy();
    const BufferedSend *buffered = shim_mpi.sends.first;
    while (buffered && buffered->comm != comm)
        buffered = buffered->next;
    return buffered;
}

/* MPI may read a freed send's data until Finalize returns, so the buffers stay. */
void shim_buffered_close(void)
{
    while (shim_buffered_tidy() > 0) {
        BufferedSend *buffered = pop();
        REAL(MPI_Request_free)(&buffered->request);
        buffered->next = shim_mpi.sends.kept;
        shim_mpi.sends.kept = buffered;
    }
}
