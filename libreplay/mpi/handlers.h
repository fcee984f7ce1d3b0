/* The replayer's handlers, one for each shape of call, and what they share.
 *
 * MPI cannot be told how to settle a race, so a handler asks it a question that has one answer:
 *
 *     the program    MPI_Irecv(MPI_ANY_SOURCE, MPI_ANY_TAG)
 *     the record     it matched rank 2, tag 7
 *     MPI is asked   MPI_Irecv(source 2, tag 7)
 *
 * A handler checks its call against the record before it does anything, forces the recorded
 * outcome, and checks what MPI then gave. The program's request handles are always MPI's own, but
 * may stand for another operation, since every call that takes one comes through here.
 */
#ifndef LIBREPLAY_MPI_HANDLERS_H
#define LIBREPLAY_MPI_HANDLERS_H

#include "libreplay/log.h"
#include "libreplay/mpi/ownership.h"
#include "libshim/mpi/errors.h"
#include "libshim/mpi/buffered.h"
#include "libshim/mpi/request.h"
#include "libshim/mpi/result.h"

typedef enum {
    FORCING_NONE,    /* the program's request is really active */
    FORCING_RECEIVE, /* `inner` receives from the recorded source and tag */
    FORCING_PARKED,  /* the receive must match nothing: `inner` is persistent and never started */
    FORCING_SEND,    /* `buffered` is the send */
    FORCING_SENT,    /* the send is over, and the program's handle is a stand-in */
} Forcing;

/* A persistent send or receive is never started. For any other, the program's handle is the one
 * that does the work. */
typedef struct {
    Request base;
    Forcing forcing;
    MPI_Request inner;
    BufferedSend *buffered;
    OwnedBuffer owned;
} ReplayRequest;

int replay_init(Call *call);
int replay_finalize(Call *call);
void replay_ending_open(void);
void replay_exception(void);
void replay_ending(bool certain);

int replay_send(Call *call);
int replay_recv(Call *call);
int replay_irecv(Call *call);
int replay_sendrecv(Call *call);
int replay_probe(Call *call);
int replay_complete(Call *call);
int replay_parrived(Call *call);

int replay_persistent(Call *call);
int replay_start(Call *call);
int replay_cancel(Call *call);
int replay_request_free(Call *call);

int replay_query(Call *call);
int replay_plain(Call *call);
int replay_file(Call *call);
int replay_comm_create(Call *call);
int replay_comm_free(Call *call);
int replay_collective(Call *call);

int replay_window_create(Call *call);
int replay_window_state(Call *call);
int replay_window_flush(Call *call);
int replay_window_lock(Call *call);
int replay_window_test(Call *call);
int replay_atomic(Call *call);
void replay_window_run_batches(Call *call);
void replay_window_run_overdue_batches(void);

/* Waits for and runs those that the recorded rank ran after its latest call. */
void replay_window_catch_up(void);

/* At the rank's start. */
void replay_sends_open(void);
void replay_results_open(const Meta *meta);
void replay_settings_compare(const Meta *recorded);

/* Runs a call whose EVENT_CALL has been used up. */
int replay_plain_run(Call *call, const Event *event);

/* Checks the send that `event` describes and starts it from a copy. Returns what the call is to. */
int replay_dispatch_send(Call *call, Event *event, const Message *message, unsigned options,
                         BufferedSend **buffered);

/* Gives a send that completed in the record a fair time to do so now. Unless it only `peeks`, the
 * buffer is then recycled or abandoned. */
void replay_send_await(BufferedSend *buffered, bool peeks, const Need *need);

/* Takes back the handle of a request that is FORCING_SENT. */
HOT void replay_send_return_stand_in(MPI_Request handle)
{
    shim_mpi.stand_ins.handles[shim_mpi.stand_ins.count++] = handle;
}

/* Before the last Finalize: waits for the abandoned sends, as long as some rank may receive one. */
void replay_send_await_backlog(void);

/* The options, for shim_buffered_send, of a send that this call has made. */
static inline unsigned replay_send_options(unsigned call)
{
    uint8_t traits = shim_binding->traits[call];
    return (traits & TRAIT_SYNCHRONOUS ? SEND_SYNCHRONOUS : 0) |
           (traits & TRAIT_BUFFERED ? SEND_COPIED : 0);
}

/* Checks the posting that `event` describes and forces it. `request` is NULL unless it is
 * persistent; if so, *handle is left as it is. Returns what the call is to. */
int replay_post(Call *call, const Event *event, const Message *message, MPI_Request *handle,
                ReplayRequest *request);

/* Completes a receive that this call has posted. */
int replay_await(Call *call, MPI_Request *handle, Word status);

/* Lets the receives that are parked take messages after all. */
void replay_unpark(void);

/* The envelope of a receive or probe, as the record says it matched. */
static inline Message replay_forced(const Message *message, int32_t peer, int32_t tag)
{
    Message forced = *message;
    if (message->peer != MPI_PROC_NULL) {
        forced.peer = peer;
        forced.tag = tag;
    }
    return forced;
}

#endif
