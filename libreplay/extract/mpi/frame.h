/* The one description of what a call gives the rank, by the roles of its arguments.
 *
 * MPI has too many functions to capture and serve each by hand, but calls.def says which arguments
 * are buffers, statuses, flags and handles. A CallFrame holds those for one call that is under way.
 *
 * A call's note is made when it returns. So calls from callbacks come before the call that ran
 * them, and threads' calls are in the order in which they ended.
 */
#ifndef LIBREPLAY_EXTRACT_MPI_FRAME_H
#define LIBREPLAY_EXTRACT_MPI_FRAME_H

#include "libreplay/extract/mpi/operation.h"

/* What a call asks for. Served alone, the program must ask for the same. */
typedef enum {
    FIELD_CALL,
    FIELD_COMM,
    FIELD_DESTINATION,
    FIELD_SEND_TAG,
    FIELD_SOURCE,
    FIELD_RECEIVE_TAG,
    FIELD_ROOT,
    FIELD_REQUESTS,
    FIELD_SENT,
    FIELD_ROOM,
    FIELD_COUNT
} Field;

typedef struct {
    int64_t fields[FIELD_COUNT]; /* 0 where the call has no such argument */
} Envelope;

typedef enum { MESSAGE_NONE, MESSAGE_FROM_NOBODY, MESSAGE_TAKEN } MessageKind;

struct CallFrame {
    Call *call;
    Envelope envelope;
    Memory sent, given;
    uint32_t checksum;
    bool has_checksum;
    Word window;

    /* The capture sets these before extract_frame_end. The serving side gets them from it. */
    int64_t filled;       /* bytes of `given`, in a call that fills it at once */
    uint32_t comm;        /* the number of the communicator that it made, or COMM_ID_NONE */
    MessageKind message;  /* what a matching probe gave */
    bool heard_from_peer; /* it completed something, so a window may have changed */
    int *freed;           /* the indices of the requests that became MPI_REQUEST_NULL */
    size_t freed_count;
    MPI_Status *statuses; /* the capture's: those that MPI was given, blank at first */
    size_t status_count;

    Operation *operation; /* the one that it began, or NULL */
    CallFrame *outer;
    size_t freed_capacity, status_capacity;
};

/* A public field of a status that MPI has left alone. The hidden ones are 0. */
enum { STATUS_BLANK = INT_MIN };

static inline bool extract_status_is_blank(const MPI_Status *status)
{
    return status->MPI_SOURCE == STATUS_BLANK && status->MPI_TAG == STATUS_BLANK &&
           status->MPI_ERROR == STATUS_BLANK && !shim_status_bytes(status) &&
           !shim_status_cancelled(status);
}

/* Whether the call's buffer is filled only by a later call. */
bool extract_call_defers(Call *call);

/* The requests that a call is given, and their number. */
MPI_Request *extract_call_requests(Call *call, int *count);

/* Before the call runs. `size` is that of the side's structure, which begins with a CallFrame. */
void *extract_frame_begin(Call *call, size_t size);

/* After it, in the thread's turn. Returns the call's result. */
int extract_frame_end(CallFrame *frame, Note *note, int result);

void extract_frame_free(CallFrame *frame);

/* The start of every note: whose it is, and what that thread asked for. */
void extract_envelope(Note *note, uint64_t *thread, Envelope *envelope);

#endif
