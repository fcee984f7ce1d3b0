/* The requests that a side keeps facts about, by handle.
 *
 * MPI gives one handle to all operations that complete at once, so only those that cannot are
 * tracked: receives from a real rank, persistent requests, and sends still under way. Any other
 * request that is not MPI_REQUEST_NULL is active.
 */
#ifndef LIBSHIM_MPI_REQUEST_H
#define LIBSHIM_MPI_REQUEST_H

#include "libshim/mpi/hint.h"
#include "libshim/mpi/message.h"

/* The first member of each side's own structure. */
struct Request {
    MPI_Request handle;
    bool persistent, active;
    Need need; /* its kind tells receives, sends and the rest apart */
    Comm *comm;
    Request **bucket;
    Request *next;   /* in that, or among the spares */
    Message message; /* of a persistent send or receive; it holds on to the datatype */
};

HOT Request **shim_request_bucket(MPI_Request handle)
{
    return &shim_mpi.requests.buckets[shim_handle_hash(WORD(handle)) & shim_mpi.requests.mask];
}

/* NULL if it is not tracked. */
HOT void *shim_request(MPI_Request handle)
{
    Request *request = *shim_request_bucket(handle);
    while (request && UNLIKELY(request->handle != handle))
        request = request->next;
    return request;
}

HOT void shim_request_insert(Request *request)
{
    Request **bucket = request->bucket = shim_request_bucket(request->handle);
    request->next = *bucket;
    *bucket = request;
}

HOT void shim_request_remove(const Request *request)
{
    Request **link = request->bucket;
    while (UNLIKELY(*link != request))
        link = &(*link)->next;
    *link = request->next;
}

/* Adds a spare of this size, and buckets to match. */
void shim_request_grow(size_t size);

static inline bool shim_request_is_active(MPI_Request handle, const Request *request)
{
    return request ? request->active : handle != MPI_REQUEST_NULL;
}

/* Starts tracking an active request. `size` is that of the side's structure, whose other members
 * are left unset. */
HOT void *shim_request_track(MPI_Request handle, Comm *comm, Need need, size_t size)
{
    if (UNLIKELY(!shim_mpi.requests.spares))
        shim_request_grow(size);
    Request *request = shim_mpi.requests.spares;
    shim_mpi.requests.spares = request->next;
    request->handle = handle;
    request->persistent = false;
    request->active = true;
    request->need = need;
    request->comm = comm;
    comm->references++;
    shim_request_insert(request);
    return request;
}

/* The same for the inactive request that a successful call of SHAPE_SEND_INIT, SHAPE_RECV_INIT or
 * SHAPE_PERSISTENT has made. The side's members are zero. */
void *shim_request_track_persistent(Call *call, size_t size);

void shim_request_drop_persistent(Request *request);

HOT void shim_request_forget(Request *request)
{
    shim_request_remove(request);
    if (UNLIKELY(request->persistent))
        shim_request_drop_persistent(request);
    shim_comm_release(request->comm);
    request->next = shim_mpi.requests.spares;
    shim_mpi.requests.spares = request;
}

/* The program has seen it complete. */
HOT void shim_request_retire(Request *request)
{
    request->active = false;
    if (!request->persistent)
        shim_request_forget(request);
}

/* Starts one request for real. Open MPI may give it another handle. */
int shim_request_start(MPI_Request *handle, Request *request);

/* The EVENT_POST, EVENT_SEND or EVENT_CALL for starting a request, which may be NULL. */
Event shim_request_start_event(const Call *call, const Request *request);

Need shim_request_need(MPI_Request handle);

#endif
