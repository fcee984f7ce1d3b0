/* The Wait, Test and Request_get_status calls: each waits for the requests that it completed in the
 * record, one by one, and leaves the others alone. */
#include "libshim/mpi/completion.h"

#include "libreplay/mpi/call.h"
#include "libreplay/mpi/wait.h"
#include "libshim/mpi/progress.h"

/* MPICH's MPI_Test runs the progress loop even for a receive that has arrived. */
#ifdef OPEN_MPI
enum { TESTS_ARE_SLOW = false };
#else
enum { TESTS_ARE_SLOW = true };
#endif

static void make_empty(MPI_Status *status)
{
    MPI_Request none = MPI_REQUEST_NULL;
    REAL(MPI_Wait)(&none, status);
}

HOT void finish_sent(MPI_Request stand_in, bool peeks, MPI_Status *status)
{
    if (!peeks)
        replay_send_return_stand_in(stand_in);
    status->MPI_SOURCE = MPI_ANY_SOURCE;
    status->MPI_TAG = MPI_ANY_TAG;
    shim_status_set(status, 0, false);
}

/* A shared handle always gives the same status, and asking MPI would also run its progress loop. */
HOT void finish_shared(MPI_Request *handle, MPI_Status *status)
{
    if (UNLIKELY(*handle != shim_mpi.shared_request.handle)) {
        shim_mpi.shared_request.handle = *handle;
        make_empty(&shim_mpi.shared_request.status);
        REAL(MPI_Wait)(handle, &shim_mpi.shared_request.status);
    }
    shim_mpi.shared_request.status.MPI_ERROR = status->MPI_ERROR;
    *status = shim_mpi.shared_request.status;
    *handle = MPI_REQUEST_NULL;
}

HOT bool is_active(MPI_Request handle)
{
    return shim_request_is_active(handle, shim_request(handle));
}

static _Noreturn void diverge_at(const Call *call, int index, const char *problem)
{
    replay_diverge(&(Event){.call = call->id}, "Request %d %s.", index, problem);
}

/* Whether MPI reports a truncation can depend on the call and on timing. Open MPI overlooks that of
 * a persistent receive in some calls, and MPICH 5 that of a message which came before its receive.
 * The message is the recorded one either way, since its sender is checked too. */
static COLD int truncate_as_recorded(const ReplayRequest *request, MPI_Status *status, int result)
{
#ifdef OPEN_MPI
    bool may_vary = request->base.persistent;
#else
    (void)request;
    bool may_vary = shim.mpi_loses_errors;
#endif
    int64_t bytes = replayer.head->bytes;
    if (!may_vary)
        return result;
    if (result == MPI_SUCCESS)
        return bytes < 0 ? MPI_ERR_TRUNCATE : result;
    if (bytes < 0 || shim_error_class(result) != MPI_ERR_TRUNCATE)
        return result;
    shim_thread.raised.pending = false;
    shim_status_set(status, bytes, false);
    return MPI_SUCCESS;
}

HOT int finish_receive(const Call *call, bool peeks, ReplayRequest *request, MPI_Status *status)
{
    const Event *head = replayer.head;
    const Need *posted = &request->base.need;
    Event event = {.kind = peeks ? EVENT_PEEK : EVENT_RECEIVE,
                   .call = call->id,
                   .comm = posted->comm,
                   .peer = posted->peer,
                   .tag = posted->tag,
                   .bytes = -1};
    replay_expect_envelope(head, &event);
    if (UNLIKELY((request->forcing == FORCING_PARKED) != !!(head->flags & FLAG_CANCELLED))) {
        Event replayed = format_event_spill(&event);
        replay_diverge(&replayed, "This is another receive than the one in the record.");
    }

    if (UNLIKELY(request->forcing == FORCING_PARKED)) {
        make_empty(status);
        REAL(MPI_Status_set_cancelled)(status, true);
        if (!peeks)
            REAL(MPI_Request_free)(&request->inner);
        replay_log_consume();
        return MPI_SUCCESS;
    }
    int result;
    if (UNLIKELY(!replay_test(&request->inner, peeks || TESTS_ARE_SLOW, status, &result))) {
        Need need = {NEED_RECEIVE, posted->call, head->comm, head->peer, head->tag};
        result = replay_wait(&request->inner, peeks || TESTS_ARE_SLOW, status, &need);
    }
    if (TESTS_ARE_SLOW && !peeks)
        result = REAL(MPI_Wait)(&request->inner, status);
    if (UNLIKELY(result != MPI_SUCCESS || head->bytes < 0))
        result = truncate_as_recorded(request, status, result);
    replay_expect_match(status, result);
    return result;
}

HOT int finish_other(MPI_Request *handle, bool peeks, ReplayRequest *request, MPI_Status *status)
{
    int result = MPI_SUCCESS;
    if (request && request->forcing == FORCING_SENT) {
        finish_sent(*handle, peeks, status);
    } else if (request && request->forcing == FORCING_SEND) {
        replay_send_await(request->buffered, peeks, &request->base.need);
        make_empty(status);
    } else if (shim_request_is_shared(*handle) && !peeks) {
        finish_shared(handle, status);
    } else {
        MPI_Request before = *handle;
        if (UNLIKELY(!replay_test(handle, peeks, status, &result))) {
            Need need = shim_request_need(*handle);
            result = replay_wait(handle, peeks, status, &need);
        }
        shim_progress_remove(before);
    }
    replay_log_consume();
    return result;
}

static __attribute__((noinline)) int finish_any(const Call *call, bool peeks, MPI_Request *handle,
                                                int index, MPI_Status *status)
{
    ReplayRequest *request = shim_request_is_shared(*handle) ? NULL : shim_request(*handle);
    if (UNLIKELY(!shim_request_is_active(*handle, (Request *)request)))
        diverge_at(call, index, "is not active");
    bool receives =
        request && (request->forcing == FORCING_RECEIVE || request->forcing == FORCING_PARKED);
    if (UNLIKELY(!receives && replayer.head->kind != EVENT_COMPLETE))
        diverge_at(call, index, "is not a receive");

    shim_result_notice(*handle, peeks);
    int result = receives ? finish_receive(call, peeks, request, status)
                          : finish_other(handle, peeks, request, status);
    if (request && request->owned.bytes)
        replay_ownership_end(&request->owned, call);
    if (request && !peeks) {
        if (!request->base.persistent)
            *handle = MPI_REQUEST_NULL;
        shim_request_retire(&request->base);
    }
    return result;
}

/* Completes the request that the head is about, and uses the head up. Most are ordinary receives,
 * or sends that are over. */
HOT int finish(const Call *call, const Completion *c, int index, MPI_Status *status)
{
    if (UNLIKELY(index < 0 || index >= c->count))
        diverge_at(call, index, "is not in the array");
    MPI_Request *handle = &c->requests[index];
    ReplayRequest *request = shim_request(*handle);
    if (UNLIKELY(!request || request->base.persistent || c->peeks))
        return finish_any(call, c->peeks, handle, index, status);
    int result = MPI_SUCCESS;
    if (request->forcing == FORCING_RECEIVE) {
        result = finish_receive(call, false, request, status);
    } else if (LIKELY(request->forcing == FORCING_SENT && replayer.head->kind == EVENT_COMPLETE)) {
        finish_sent(*handle, false, status);
        replay_log_consume();
    } else {
        return finish_any(call, false, handle, index, status);
    }
    if (request->owned.bytes)
        replay_ownership_end(&request->owned, call);
    *handle = MPI_REQUEST_NULL;
    shim_request_forget(&request->base);
    return result;
}

/* For FORM_ALL: the requests that the record passes over were inactive, or left by an error. */
HOT void pass_over(const Call *call, const Completion *c, int from, int to, bool failed)
{
    MPI_Status *statuses = shim_statuses(*c->statuses);
    for (int i = from; i < to && i < c->count; i++) {
        bool active = is_active(c->requests[i]);
        if (active && !failed)
            diverge_at(call, i, "is active, and was not");
        if (statuses && !active)
            make_empty(&statuses[i]);
        if (statuses)
            statuses[i].MPI_ERROR = active ? MPI_ERR_PENDING : MPI_SUCCESS;
    }
}

static COLD void free_if_persistent(MPI_Request *handle)
{
    Request *request = shim_request(*handle);
    if (request && request->persistent) {
        shim_request_forget(request);
        REAL(MPI_Request_free)(handle);
    }
}

HOT int finish_group(Call *call, const Completion *c, const Event *failure)
{
    bool failed = failure->kind;
    MPI_Status *statuses = shim_statuses(*c->statuses);
    bool plural = shim_completion_is_plural(c);
    int result = MPI_SUCCESS;
    int index = -1;
    int done = 0;
    for (bool more = true; more; done++) {
        const Event *head = replayer.head;
        if (UNLIKELY(!replay_head_is_for(call) || !replay_log_is_my_turn()))
            head = replay_next(call, &(Event){.call = call->id});
        int previous = index;
        index = (int)((unsigned)index + 1 + (unsigned)head->index);
        more = head->flags & FLAG_MORE;
        if (c->form == FORM_ALL && UNLIKELY(head->index))
            pass_over(call, c, previous + 1, index, failed);
        MPI_Status own;
        MPI_Status *status = statuses ? &statuses[c->form == FORM_ALL ? index : done] : &own;
        int error = finish(call, c, index, status);
        if (plural)
            status->MPI_ERROR = error;
        if (UNLIKELY(error != MPI_SUCCESS)) {
            result = plural ? MPI_ERR_IN_STATUS : error;
            if (failure->tag)
                free_if_persistent(&c->requests[index]);
        }
        if (c->indices)
            c->indices[done] = index;
    }
    if (c->form == FORM_ALL)
        pass_over(call, c, index + 1, c->count, failed);
    if (c->number)
        *c->number = c->form == FORM_ANY ? index : done;
    return result;
}

HOT int finish_nothing(Call *call, const Completion *c)
{
    for (int i = 0; i < c->count; i++)
        if (is_active(c->requests[i]))
            diverge_at(call, i, "is active");
    replay_log_consume();
    return shim_forward_short(call);
}

HOT int complete(Call *call, const Completion *c)
{
    Event failure = replay_take_failure(call, &(Event){.call = call->id});
    if (UNLIKELY(replayer.head->kind == EVENT_NOTHING))
        return finish_nothing(call, c);
    int result = finish_group(call, c, &failure);
    shim_result_deliver(call);
    if (c->flag)
        *c->flag = true;
    if (UNLIKELY(failure.kind || result != MPI_SUCCESS)) {
        for (int i = 0; c->flag && c->form == FORM_ALL && !c->peeks && i < c->count; i++)
            *c->flag &= !is_active(c->requests[i]);
        replay_expect_failure(call, &failure, result);
    }
    return result;
}

HOT int handle_completion(Call *call)
{
    Completion c;
    shim_completion_read(call, &c);
    if (c.blocks || !replay_miss(call, &(Event){.call = call->id, .tag = c.count}))
        return complete(call, &c);
    if (c.flag)
        *c.flag = false;
    if (c.number)
        *c.number = c.form == FORM_ANY ? MPI_UNDEFINED : 0;
    return MPI_SUCCESS;
}

int replay_complete(Call *call)
{
    return handle_completion(call);
}

REPLAY_SHORTCUT(MPI_Test, handle_completion(call))
REPLAY_SHORTCUT(MPI_Wait, handle_completion(call))
REPLAY_SHORTCUT(MPI_Waitall, handle_completion(call))

int replay_await(Call *call, MPI_Request *handle, Word status)
{
    replay_await_turn();
    if (replay_is_refusal(call))
        return replay_refusal(call, replayer.head->index);
    Completion one = {.blocks = true, .count = 1, .requests = handle, .statuses = &status};
    return complete(call, &one);
}
