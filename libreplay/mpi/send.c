/* Sends, blocking or not.
 *
 * A send that completed in the record must not block now, when the eager limit may be lower or the
 * receive that released it may be parked. So each is made from a copy, and waited for only a while.
 * The exception is one too large to have been eager, in a run whose every match is in the record.
 */
#include <sys/param.h>

#include "libbase/now.h"
#include "libreplay/mpi/call.h"
#include "libreplay/mpi/payload.h"
#include "libreplay/mpi/wait.h"
#include "libshim/core/valgrind.h"
#include "libshim/mpi/progress.h"

/* Patience is in microseconds. Without any, a send that needs its sender's help would wait until
 * the sender next calls MPI, and a quick sender would fill its memory with copies. */
enum {
    MIN_PATIENCE = 10,
    MAX_PATIENCE = 2000,
    BACKLOG_PATIENCE = 200000,
    SYNCHRONOUS_PATIENCE = 1000000,
    UNSUPERVISED_PATIENCE = 60000000,
};

/* In bytes. */
enum { FIRST_BACKLOG_LIMIT = 1 << 20, BACKLOG_STEP = 32 << 20, NEVER_EAGER = 4 << 20 };

void replay_sends_open(void)
{
    replayer.sends.patience = MAX_PATIENCE;
    replayer.sends.backlog_limit = FIRST_BACKLOG_LIMIT;
    replayer.sends.is_under_memcheck =
        shim_valgrind(VALGRIND_MAKE_DEFINED, (Word)&replayer.sends, sizeof replayer.sends);
}

static int64_t microseconds(void)
{
    return (int64_t)(base_now(CLOCK_MONOTONIC) / 1000);
}

/* The program may rely on a synchronous send's completion outside MPI. If the run finished, every
 * match that released one is in the record. */
static int64_t patience_for(const BufferedSend *buffered)
{
    if (buffered->borrowed || (buffered->synchronous && replayer.file.status.finalized))
        return INT64_MAX;
    return buffered->synchronous ? SYNCHRONOUS_PATIENCE : replayer.sends.patience;
}

/* Beyond one step, the limit rises only if the job cannot go on otherwise: the run's own MPI held
 * that much, and this one does not. A receiver that is merely late is waited for. */
static void limit_backlog(const Need *need)
{
    size_t *limit = &replayer.sends.backlog_limit;
    int64_t began = microseconds();
    int64_t looked = began;
    uint64_t progress = 0;
    for (uint64_t tries = 1; shim_buffered_tidy() > *limit; tries++) {
        replay_retry(tries, need);
        if (microseconds() - looked < BACKLOG_PATIENCE)
            continue;
        looked = microseconds();
        if (*limit < BACKLOG_STEP || replay_log_others_are_stuck(&progress) ||
            looked - began > UNSUPERVISED_PATIENCE) {
            *limit =
                MAX(*limit + MIN(*limit, BACKLOG_STEP), MIN(shim_buffered_tidy(), BACKLOG_STEP));
            began = looked;
        }
    }
}

/* MPI gives one handle to all sends that complete at once, and then the program's waits could not
 * be told apart. So each gets a handle of its own, which MPI never sees again. */
HOT MPI_Request take_stand_in(void)
{
    if (LIKELY(shim_mpi.stand_ins.count))
        return shim_mpi.stand_ins.handles[--shim_mpi.stand_ins.count];
    shim_mpi.stand_ins.handles =
        base_reserve(shim_mpi.stand_ins.handles, &shim_mpi.stand_ins.capacity,
                     ++shim_mpi.stand_ins.made, sizeof(MPI_Request));
    MPI_Request handle = shim_progress_make_dummy();
    REAL(MPI_Grequest_complete)(handle);
    return handle;
}

/* A message that nobody receives may have been eager in the record, and never completes now. */
void replay_send_await_backlog(void)
{
    int64_t began = microseconds();
    Need need = {NEED_OTHER, CALL_MPI_Finalize, COMM_ID_NONE, WILDCARD, 0};
    while (shim_mpi.stand_ins.count)
        REAL(MPI_Request_free)(&shim_mpi.stand_ins.handles[--shim_mpi.stand_ins.count]);
    for (uint64_t tries = 1; shim_buffered_tidy() > 0; tries++) {
        if (replayer.supervised && replay_log_all_are_finishing())
            return;
        if (!replayer.supervised && microseconds() - began > UNSUPERVISED_PATIENCE) {
            base_remark("rank %d enters MPI_Finalize with sends that nobody has received; a rank "
                        "that receives one later may hang",
                        replayer.file.rank);
            return;
        }
        replay_retry(tries, &need);
    }
}

static void await_slowly(BufferedSend *buffered, bool peeks, const Need *need)
{
    int64_t began = microseconds();
    int64_t limit = patience_for(buffered);
    bool done = false;
    int result;
    for (uint64_t tries = 1; !done && microseconds() - began < limit; tries++) {
        replay_retry(tries, need);
        done = replay_test(&buffered->request, peeks, MPI_STATUS_IGNORE, &result);
    }
    if (!buffered->synchronous)
        replayer.sends.patience = done ? MIN(2 * replayer.sends.patience, MAX_PATIENCE)
                                       : MAX(replayer.sends.patience / 2, MIN_PATIENCE);
    if (peeks)
        return;
    if (done) {
        shim_buffered_recycle(buffered);
    } else {
        shim_buffered_abandon(buffered);
        limit_backlog(need);
    }
}

void replay_send_await(BufferedSend *buffered, bool peeks, const Need *need)
{
    int result;
    if (UNLIKELY(!replay_test(&buffered->request, peeks, MPI_STATUS_IGNORE, &result)))
        await_slowly(buffered, peeks, need);
    else if (!peeks)
        shim_buffered_recycle(buffered);
}

/* A send is logged after it returns, so its receiver may have it though the record does not. */
static _Noreturn void overrun(Call *call, const Event *event, const Message *message)
{
    BufferedSend *buffered;
    shim_need(shim_event_need(event, NEED_SEND));
    if (replay_log_is_over() && (replay_log_was_killed() || shim.threaded) &&
        shim_buffered_send(message, 0, &buffered) == MPI_SUCCESS)
        shim_buffered_abandon(buffered);
    replay_overrun(call, event);
}

HOT void expect_send(Call *call, Event *event, const Message *message)
{
    if (UNLIKELY(!replay_log_is_my_turn()))
        replay_await_turn();
    if (UNLIKELY(!replayer.head))
        overrun(call, event, message);
    event->flags = replayer.verify ? FLAG_VALUE | (replayer.head->flags & FLAG_BLOB) : 0;
    replay_expect(call, event);
    if (UNLIKELY(replayer.verify)) {
        replay_payload_check(event, shim_payload_of_send(message), message->type, "Its payload");
        replayer.slot->payloads++;
    }
}

HOT void fold(const Event *event)
{
    shim_digest_add(event);
    if (UNLIKELY(replayer.observers))
        replay_observers_event(event, POSITION_FOLDED);
    if (UNLIKELY(++shim.status->folded % DIGEST_CHECK_INTERVAL == 0))
        replay_expect_check(event);
}

int replay_dispatch_send(Call *call, Event *event, const Message *message, unsigned options,
                         BufferedSend **buffered)
{
    if (replay_is_refusal(call)) {
        int class = replay_refusal(call, replayer.head->index);
        return class != MPI_SUCCESS ? class : MPI_ERR_UNKNOWN;
    }
    bool folds = replayer.folding && !shim.threaded;
    if (!folds)
        expect_send(call, event, message);
    else if (UNLIKELY(shim.status->folded >= replayer.last_fold ||
                      (!replayer.head && replayer.last_fold == UINT64_MAX)))
        overrun(call, event, message);

    if (UNLIKELY(event->bytes > NEVER_EAGER) && replayer.file.status.finalized &&
        !(options & SEND_COPIED))
        options |= SEND_BORROWED;
    replay_expect_success(event, shim_buffered_send(message, options, buffered));
    if (folds)
        fold(event);
    else
        replay_log_consume();
    return MPI_SUCCESS;
}

static Event event_of(Call *call, Comm *comm, const Message *message)
{
    Event event = shim_message_event(call, EVENT_SEND, comm, message);
    event.bytes = shim_message_bytes(message);
    return event;
}

int replay_send(Call *call)
{
    Message message = shim_message(call);
    Comm *comm = shim_comm(message.comm);
    Event event = event_of(call, comm, &message);
    Need need = shim_event_need(&event, NEED_SEND);
    uint8_t traits = shim_binding->traits[call->id];
    BufferedSend *buffered;
    int result =
        replay_dispatch_send(call, &event, &message, replay_send_options(call->id), &buffered);
    if (UNLIKELY(result != MPI_SUCCESS))
        return result;
    if (!(traits & TRAIT_REQUEST)) {
        replay_send_await(buffered, false, &need);
        return result;
    }

    MPI_Request *handle = shim_pointer(call->args[6]);
    *handle = buffered->request;
    bool is_over = shim_request_is_shared(*handle);
    if (LIKELY(is_over)) {
        shim_buffered_recycle(buffered);
        if (event.bytes == 0 || message.peer == MPI_PROC_NULL)
            return MPI_SUCCESS;
        *handle = take_stand_in();
    }
    ReplayRequest *request = shim_request_track(*handle, comm, need, sizeof *request);
    request->forcing = is_over ? FORCING_SENT : FORCING_SEND;
    request->buffered = buffered;
    replay_ownership_begin(&request->owned, call, &message, event.bytes);
    return MPI_SUCCESS;
}

static COLD void fail_short(Call *call, int result)
{
    Message message = shim_message(call);
    Event event = event_of(call, shim_comm(message.comm), &message);
    replay_expect_success(&event, result);
}

/* The usual case of replay_send: a short message that is in the record, and brings no check. */
HOT int send_short(Call *call, bool blocks)
{
    Message message = shim_message(call);
    Comm *comm = shim_comm(message.comm);
    Event event = shim_message_event(call, EVENT_SEND, comm, &message);
    event.bytes = message.count * shim_type_plain_size(message.type);
    bool folds = replayer.folding && !shim.threaded;
    uint64_t folded = shim.status->folded + 1;
    if (UNLIKELY(!shim_message_is_short(&message, event.bytes) ||
                 !(folds ? replayer.head && folded <= replayer.last_fold &&
                               folded % DIGEST_CHECK_INTERVAL != 0
                         : replay_is_next(&event))))
        return replay_send(call);
    if (folds) {
        shim_digest_add(&event);
        shim.status->folded = folded;
    }
    BufferedSend *buffered;
    int result = shim_buffered_send_short(&message, event.bytes, &buffered);
    if (UNLIKELY(result != MPI_SUCCESS))
        fail_short(call, result);
    if (!folds)
        replay_log_consume();
    Need need = {NEED_SEND, call->id, comm->number, (int)call->args[3], (int)call->args[4]};
    if (blocks) {
        if (buffered)
            replay_send_await(buffered, false, &need);
        return MPI_SUCCESS;
    }
    MPI_Request handle = *(MPI_Request *)shim_pointer(call->args[6]) =
        buffered ? buffered->request : take_stand_in();
    ReplayRequest *request = shim_request_track(handle, comm, need, sizeof *request);
    request->forcing = buffered ? FORCING_SEND : FORCING_SENT;
    request->buffered = buffered;
    replay_ownership_begin_short(&request->owned, call, event.bytes);
    return MPI_SUCCESS;
}

REPLAY_SHORTCUT(MPI_Send, send_short(call, true))
REPLAY_SHORTCUT(MPI_Isend, send_short(call, false))
