/* The arguments of a send or receive, and the size and bytes of its data. */
#ifndef LIBSHIM_MPI_MESSAGE_H
#define LIBSHIM_MPI_MESSAGE_H

#include "libbase/map.h"
#include "libshim/mpi/comm.h"
#include "libshim/mpi/device.h"

typedef struct Message {
    void *buffer;
    int64_t count;
    MPI_Datatype type;
    int peer, tag;
    MPI_Comm comm;
} Message;

/* For the calls whose roles begin "bntpgc" or "BntPGc". */
static inline Message shim_message(const Call *call)
{
    const Word *a = call->args;
    return (Message){
        shim_pointer(a[0]), shim_call_count(call, a[1]), HANDLE(MPI_Datatype, a[2]), (int)a[3],
        (int)a[4],          HANDLE(MPI_Comm, a[5])};
}

/* For SHAPE_SENDRECV. Returns the last argument: a status or a request. */
Word *shim_message_pair(Call *call, Message *out, Message *in);

/* An event with the envelope that the program gave. */
static inline Event shim_message_event(const Call *call, EventKind kind, const Comm *comm,
                                       const Message *message)
{
    int32_t peer = shim_peer(message->peer);
    int32_t tag = shim_tag(message->tag);
    return (Event){.kind = (uint8_t)kind,
                   .flags = kind == EVENT_SEND ? 0 : format_wildcard_flags(peer, tag),
                   .call = call->id,
                   .comm = comm->number,
                   .peer = peer,
                   .tag = tag};
}

/* What the operation that `event` begins waits for. */
static inline Need shim_event_need(const Event *event, NeedKind kind)
{
    return (Need){(uint16_t)kind, event->call, event->comm, event->peer, event->tag};
}

void shim_type_learn(MPI_Datatype type, PlainType *entry);
int64_t shim_type_ask_size(MPI_Datatype type);

/* The size of a datatype whose items are consecutive bytes, or else 0. */
static inline int64_t shim_type_plain_size(MPI_Datatype type)
{
    PlainType *entry =
        &shim_mpi.plain_types[WORD(type) / HANDLE_SPACING % COUNT_OF(shim_mpi.plain_types)];
    if (UNLIKELY(entry->type != type))
        shim_type_learn(type, entry);
    return entry->size;
}

/* 0 for a datatype that is not valid. */
static inline int64_t shim_type_size(MPI_Datatype type)
{
    int64_t size = shim_type_plain_size(type);
    return LIKELY(size) ? size : shim_type_ask_size(type);
}

static inline int64_t shim_message_bytes(const Message *message)
{
    return message->count > 0 ? message->count * shim_type_size(message->type) : 0;
}

/* Whether mpirr may itself read and write the `bytes` at the buffer. If not, it must pack them. */
static inline bool shim_message_is_direct(const Message *message, int64_t bytes)
{
    return shim_type_plain_size(message->type) &&
           (shim_device_is_absent(message->buffer, bytes) || !message->buffer);
}

/* Gives the message a datatype that lasts, even if the program frees its own, until it is dropped.
 */
void shim_message_hold_type(Message *message);
void shim_message_drop_type(Message *message);

/* Larger messages are checked only if their datatype is plain. */
enum { MESSAGE_MAX_COPY = 1 << 30 };

/* Copies the data, which must be `bytes` long, without its gaps. Returns MPI's result. */
int shim_message_pack(const Message *message, void *data, int64_t bytes);
int shim_message_unpack(const Message *message, void *data, int64_t bytes);

/* `mode` is CALL_MPI_Isend or the like. Its large-count form serves if the count needs that. */
HOT int shim_message_start(CallId mode, const Message *message, MPI_Request *request)
{
    int (*start)(void *, int64_t, MPI_Datatype, int, int, MPI_Comm, MPI_Request *) =
        shim_binding->real[mode + (message->count != (int)message->count)];
    return start(message->buffer, message->count, message->type, message->peer, message->tag,
                 message->comm, request);
}

_Static_assert(CALL_MPI_Isend_c == CALL_MPI_Isend + 1 && CALL_MPI_Issend_c == CALL_MPI_Issend + 1 &&
                   CALL_MPI_Ibsend_c == CALL_MPI_Ibsend + 1 &&
                   CALL_MPI_Irecv_c == CALL_MPI_Irecv + 1 &&
                   CALL_MPI_Send_init_c == CALL_MPI_Send_init + 1 &&
                   CALL_MPI_Recv_init_c == CALL_MPI_Recv_init + 1,
               "a large-count form follows the plain one");

#endif
