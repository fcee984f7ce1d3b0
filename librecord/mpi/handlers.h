/* The recorder's handlers, one for each shape of call, and what they share.
 *
 * A handler makes the real call, finds out what MPI decided, even where the program ignores the
 * status, and logs that. It never changes the decision. The file of the same name in libreplay/mpi/
 * forces what it logs.
 *
 * A point-to-point call is logged after the real one returns and before the program sees it. Any
 * other call is logged before it runs.
 */
#ifndef LIBRECORD_MPI_HANDLERS_H
#define LIBRECORD_MPI_HANDLERS_H

#include "libformat/pending.h"
#include "librecord/log.h"
#include "libshim/core/shortcut.h"
#include "libshim/mpi/payload.h"
#include "libshim/mpi/errors.h"
#include "libshim/mpi/request.h"
#include "libshim/mpi/result.h"

struct RecordRequest {
    Request base;
    Posted *posted; /* of a pending receive, or NULL */
    size_t watch;   /* its place on the watch list of matches.c, from 1; or 0 */
    bool observed;  /* the call that is being logged has completed it */
    bool freed;     /* by the program, while it was pending */
    bool has_inner; /* these two only of a persistent request: see inner.h */
    MPI_Request inner;
};

int record_init(Call *call);
int record_finalize(Call *call);
void record_ending(bool certain);
uint64_t record_ending_delay(EndingKind kind, int code);
void record_forked(void);

int record_send(Call *call);
int record_recv(Call *call);
int record_irecv(Call *call);
int record_sendrecv(Call *call);
int record_probe(Call *call);
int record_complete(Call *call);
int record_parrived(Call *call);

int record_persistent(Call *call);
int record_start(Call *call);
int record_cancel(Call *call);
int record_request_free(Call *call);

int record_plain(Call *call);
int record_file(Call *call);
int record_unreproduced(Call *call);
int record_comm_create(Call *call);
int record_comm_free(Call *call);
int record_collective(Call *call);

int record_window_create(Call *call);
int record_window_map(Call *call);
int record_window_state(Call *call);
int record_window_flush(Call *call);
int record_window_lock(Call *call);
int record_window_test(Call *call);
int record_atomic(Call *call);
void record_window_run_batches(Call *call);
void record_window_run_overdue_batches(void);

/* At the rank's start. */
void record_results_open(Meta *meta);

/* Logs a call that failed and did nothing. Returns `result`. */
int record_refusal(const Call *call, int result);

/* Logs the error of a call that completed something all the same. Its other events must follow. */
void record_failure(const Call *call, int result);

/* Logs that a receive with the envelope in `event` has been posted. `request` is NULL for a
 * nonblocking receive that is not tracked yet. */
void record_post(Event event, Comm *comm, MPI_Request handle, RecordRequest *request);

/* Waits for a receive that this call has posted, and logs it. */
int record_await(Call *call, MPI_Request *handle, Word status);

HOT const Payload *record_checksum(const Message *message)
{
    if (LIKELY(!recorder.verify))
        return NULL;
    Message copy = {message->buffer, message->count, message->type,
                    message->peer,   message->tag,   message->comm};
    return shim_payload_of_send(&copy);
}

void record_payload(Event event, const Payload *payload);

/* `payload` is from record_checksum. */
HOT void record_log_send(Event event, const Payload *payload)
{
    if (recorder.folding && !shim.threaded) {
        shim_digest_add(&event);
        if (UNLIKELY(++shim.status->folded % DIGEST_CHECK_INTERVAL == 0))
            record_log_check();
    } else if (UNLIKELY(payload)) {
        record_payload(format_event_spill(&event), payload);
    } else {
        uint64_t before = RECORD_CALLS->surprises;
        record_log(event);
        if (UNLIKELY(RECORD_CALLS->surprises != before))
            record_log_count_surprise();
    }
}

/* Puts what a receive or probe matched into the event that has its envelope. A status says nothing
 * true about MPI_PROC_NULL on MPICH, nor about the size of a truncated message. */
HOT void record_match(Event *event, const MPI_Status *status, bool failed)
{
    if (UNLIKELY(event->peer == PEER_PROC_NULL))
        return;
    event->peer = status->MPI_SOURCE;
    event->tag = status->MPI_TAG;
    event->bytes = failed ? -1 : shim_status_bytes(status);
}

/* The same for a request. Only its status tells truly whether it was cancelled. */
HOT void record_match_or_cancel(Event *event, const MPI_Status *status, bool failed)
{
    if (UNLIKELY(shim_status_cancelled(status)))
        event->flags |= FLAG_CANCELLED;
    else
        record_match(event, status, failed);
}

#endif
