/* The Wait, Test and Request_get_status calls: which requests completed, in which order.
 *
 * Requests are named by their index in the array, because handles are not unique.
 */
#include <stdlib.h>

#include "librecord/mpi/matches.h"
#include "librecord/mpi/inner.h"
#include "librecord/mpi/wait.h"
#include "libshim/mpi/progress.h"

typedef struct {
    RecordRequest *request;   /* NULL if it is not tracked */
    const MPI_Status *status; /* NULL if it cannot have been cancelled or have matched */
    MPI_Request handle;
    int index;
} Completed;

/* Room for one call's working. */
struct Scratch {
    int capacity, count;
    MPI_Request *handles; /* as they were before the call */
    MPI_Status *statuses; /* for a program that ignores them */
    Completed completed[];
};

/* Another thread, or a callback of this one, may be using the spare. */
HOT Scratch *take_scratch(int count)
{
    Scratch *scratch = recorder.scratch;
    recorder.scratch = NULL;
    if (LIKELY(scratch && scratch->capacity > count))
        return scratch;
    size_t capacity = (size_t)count + 1;
    size_t each = sizeof(Completed) + sizeof(MPI_Request) + sizeof(MPI_Status);
    scratch = base_resize(scratch, 1, sizeof *scratch + capacity * each);
    scratch->capacity = (int)capacity;
    scratch->handles = (MPI_Request *)&scratch->completed[capacity];
    scratch->statuses = (MPI_Status *)&scratch->handles[capacity];
    return scratch;
}

HOT void return_scratch(Scratch *scratch)
{
    if (UNLIKELY(recorder.scratch))
        free(recorder.scratch);
    recorder.scratch = scratch;
}

HOT void add(Scratch *scratch, int index, const MPI_Status *status)
{
    MPI_Request handle = scratch->handles[index];
    RecordRequest *request = shim_request_is_shared(handle) ? NULL : shim_request(handle);
    if (!shim_request_is_active(handle, (Request *)request))
        return;
    if (request)
        request->observed = true;
    scratch->completed[scratch->count++] = (Completed){request, status, handle, index};
}

/* Lists the active requests that the call completed. False if it was a poll that failed. */
HOT bool list_completed(const Completion *c, const MPI_Status *statuses, int class,
                        Scratch *scratch)
{
    scratch->count = 0;
    bool failed = class != MPI_SUCCESS;
    if (failed && shim_completion_is_plural(c) && class != MPI_ERR_IN_STATUS)
        return true;
    if (!failed && (c->flag ? !*c->flag : c->form == FORM_SOME && *c->number == 0))
        return false;
    switch (c->form) {
    case FORM_ONE:
        if (!failed || class == MPI_ERR_TRUNCATE || c->requests[0] != scratch->handles[0])
            add(scratch, 0, statuses);
        break;
    case FORM_ANY:
        if (c->number && *c->number >= 0 && *c->number < c->count)
            add(scratch, *c->number, statuses);
        break;
    case FORM_ALL:
        for (int i = 0; i < c->count; i++)
            if (!failed || statuses[i].MPI_ERROR != MPI_ERR_PENDING)
                add(scratch, i, &statuses[i]);
        break;
    case FORM_SOME:
        for (int i = 0; i < *c->number; i++)
            add(scratch, c->indices[i], &statuses[i]);
        break;
    }
    return true;
}

/* The event for a receive. Whatever else must be in the record before it is logged here. */
HOT Event receive_event(const Completion *c, const Completed *done, bool failed)
{
    RecordRequest *request = done->request;
    Event event = format_pending_event(request->posted, c->peeks ? EVENT_PEEK : EVENT_RECEIVE);
    record_match_or_cancel(
        &event, done->status,
        failed && (!shim_completion_is_plural(c) || done->status->MPI_ERROR != MPI_SUCCESS));
    record_matches_before(&event, request->posted);
    event.seq = format_pending_event(request->posted, EVENT_RECEIVE).seq;
    return event;
}

/* Open MPI frees a persistent request that has failed. */
HOT bool was_freed(const Completion *c, const Completed *done)
{
    return done->request && done->request->base.persistent &&
           c->requests[done->index] == MPI_REQUEST_NULL;
}

static COLD void log_failure(const Call *call, const Completion *c, const Scratch *scratch,
                             int result)
{
    Event event = shim_errors_event(call, result);
    event.flags = FLAG_MORE;
    for (int i = 0; i < scratch->count; i++)
        event.tag |= was_freed(c, &scratch->completed[i]);
    record_log_outcome(event, !c->blocks);
}

HOT void update(const Completion *completion, RecordRequest *request)
{
    request->observed = false;
    if (!completion->peeks) {
        if (request->posted)
            record_matches_end(request);
        shim_request_retire(&request->base);
    } else if (request->posted) {
        format_pending_settle(&recorder.pending, request->posted);
    }
}

/* `place` has the call, the index and FLAG_MORE. */
HOT void log_one(const Completion *c, const Completed *done, bool failed, Event place)
{
    if (done->request && done->request->posted) {
        Event event = receive_event(c, done, failed);
        event.call = place.call;
        event.index = place.index;
        event.flags |= place.flags;
        record_log_outcome(event, !c->blocks);
        return;
    }
    if (UNLIKELY(recorder.cancels_sends) && done->status && shim_status_cancelled(done->status) &&
        shim_request_need(done->handle).kind == NEED_SEND)
        record_log_warning(CALL_MPI_Cancel);
    record_log_outcome(place, !c->blocks);
}

HOT void log_completed(Call *call, const Completion *c, const Scratch *scratch, int result)
{
    if (UNLIKELY(result != MPI_SUCCESS))
        log_failure(call, c, scratch, result);
    const Completed *last = &scratch->completed[scratch->count - 1];
    uint16_t id = call->id;
    int previous = -1;
    for (const Completed *done = scratch->completed; done <= last; done++) {
        log_one(c, done, result != MPI_SUCCESS,
                (Event){.kind = EVENT_COMPLETE,
                        .flags = done < last ? FLAG_MORE : 0,
                        .call = id,
                        .index = done->index - previous - 1});
        previous = done->index;
        shim_result_notice(done->handle, c->peeks);
        bool is_gone = UNLIKELY(result != MPI_SUCCESS) && was_freed(c, done);
        if (done->request)
            update(c, done->request);
        else
            shim_progress_remove(done->handle);
        if (is_gone)
            shim_request_forget(&done->request->base);
    }
    shim_result_deliver(call);
    if (UNLIKELY(c->peeks))
        record_log_peek(call);
}

/* Logs what the real call did, which has found its statuses in `statuses`. */
HOT void log_call(Call *call, const Completion *completion, const MPI_Status *statuses,
                  Scratch *scratch, int result)
{
    if (!list_completed(completion, statuses, shim_error_class(result), scratch)) {
        record_log_miss(call, &(Event){.call = call->id, .tag = completion->count});
        record_wait_missed(completion);
    } else if (LIKELY(scratch->count > 0)) {
        log_completed(call, completion, scratch, result);
    } else if (result == MPI_SUCCESS) {
        record_log_outcome((Event){.kind = EVENT_NOTHING, .call = call->id}, !completion->blocks);
        /* A polling loop often goes on testing the requests that it has completed. */
        shim.status->empty_polls += !completion->blocks;
        call->missed = !completion->blocks && shim_activity()->need_count > 0;
    } else {
        record_refusal(call, result);
    }
}

static __attribute__((noinline)) void log_any_call(Call *call, const Completion *completion,
                                                   const MPI_Status *statuses, Scratch *scratch,
                                                   int result)
{
    log_call(call, completion, statuses, scratch, result);
}

HOT void keep_handles(const Completion *completion, Scratch *scratch)
{
    memcpy(scratch->handles, completion->requests, (size_t)completion->count * sizeof(MPI_Request));
}

HOT int complete(Call *call, const Completion *completion)
{
    Scratch *scratch = take_scratch(completion->count);
    keep_handles(completion, scratch);
    if (!shim_statuses(*completion->statuses))
        *completion->statuses = (Word)scratch->statuses;
    MPI_Status *statuses = shim_pointer(*completion->statuses);
    if (completion->form == FORM_ANY && completion->number)
        *completion->number = MPI_UNDEFINED;

    if (UNLIKELY(recorder.uses_inner))
        record_inner_insert(call, completion, scratch->handles);
    int result = completion->blocks ? record_wait(completion, statuses) : shim_forward_short(call);
    if (UNLIKELY(recorder.uses_inner))
        record_inner_withdraw(completion, scratch->handles);
    if (LIKELY(result == MPI_SUCCESS))
        log_call(call, completion, statuses, scratch, MPI_SUCCESS);
    else
        log_any_call(call, completion, statuses, scratch, result);
    return_scratch(scratch);
    record_matches_poll();
    return result;
}

HOT int handle_completion(Call *call)
{
    Completion completion;
    shim_completion_read(call, &completion);
    if (UNLIKELY(shim_completion_is_malformed(&completion)))
        return record_refusal(call, shim_forward_short(call));
    return complete(call, &completion);
}

int record_complete(Call *call)
{
    return handle_completion(call);
}

int record_await(Call *call, MPI_Request *handle, Word status)
{
    Completion one = {.blocks = true, .count = 1, .requests = handle, .statuses = &status};
    return complete(call, &one);
}

/* Waits for each request in turn, and lists it with its status. False unless they are all ordinary
 * sends and receives that succeed. */
HOT bool await_each(const Completion *c, Scratch *scratch)
{
    Completed *done = scratch->completed;
    const MPI_Request *handles = c->requests;
    MPI_Status *status = scratch->statuses;
    for (int i = 0, count = c->count; i < count; i++, status++) {
        MPI_Request handle = handles[i];
        if (shim_request_is_shared(handle)) {
            *done++ = (Completed){NULL, NULL, handle, i};
        } else if (handle != MPI_REQUEST_NULL) {
            RecordRequest *request = shim_request(handle);
            if (request ? request->base.persistent : shim_request_need(handle).kind != NEED_SEND)
                return false;
            *done++ = (Completed){request, status, handle, i};
            if (!record_wait_for(c, i, handle, status))
                return false;
        }
    }
    scratch->count = (int)(done - scratch->completed);
    return scratch->count > 0;
}

/* Only a wildcard's match is ever asked for. */
HOT void mark_observed(const Scratch *scratch)
{
    for (int i = 0; i < scratch->count && record_matches_wildcards() > 0; i++)
        if (scratch->completed[i].request)
            scratch->completed[i].request->observed = true;
}

/* Statuses make MPICH's MPI_Waitall much slower, and its inquiries have given them already. Open
 * MPI's and MPICH 5's may have overlooked an error. */
HOT bool needs_statuses(void)
{
#ifdef OPEN_MPI
    return true;
#else
    return shim.mpi_loses_errors;
#endif
}

HOT int handle_waitall(Call *call)
{
    Completion c;
    shim_completion_read(call, &c);
    if (UNLIKELY(shim_completion_is_malformed(&c)))
        return record_complete(call);
    Scratch *scratch = take_scratch(c.count);
    if (UNLIKELY(!await_each(&c, scratch))) {
        return_scratch(scratch);
        return record_complete(call);
    }
    keep_handles(&c, scratch);
    MPI_Status *statuses =
        shim_statuses(*c.statuses) ? shim_pointer(*c.statuses) : scratch->statuses;
    int result = REAL(MPI_Waitall)(c.count, c.requests,
                                   needs_statuses() ? statuses : shim_pointer(*c.statuses));
    if (LIKELY(result == MPI_SUCCESS)) {
        mark_observed(scratch);
        log_completed(call, &(const Completion){.form = FORM_ALL, .blocks = true}, scratch,
                      MPI_SUCCESS);
    } else {
        log_any_call(call, &c, statuses, scratch, result);
    }
    return_scratch(scratch);
    record_matches_poll();
    return result;
}

SHORTCUT(MPI_Test, handle_completion(call))
SHORTCUT(MPI_Wait, handle_completion(call))
SHORTCUT(MPI_Waitall, handle_waitall(call))
