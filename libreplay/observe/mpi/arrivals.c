#include "libreplay/observe/mpi/arrivals.h"

#include <sys/param.h>

#include "libreplay/mpi/wait.h"
#include "libreplay/observe/state.h"
#include "libshim/mpi/completion.h"
#include "libshim/mpi/plain.h"

/* After an error, a status does not say how much was written. */
static int64_t size_of(const Memory *given, const MPI_Status *status, bool failed)
{
    if (!status || failed)
        return given->bytes;
    return shim_status_cancelled(status) ? 0 : MIN(shim_status_bytes(status), given->bytes);
}

static void deliver(Operation *operation, const MPI_Status *status, bool failed, bool is_last)
{
    int64_t size = size_of(&operation->given, operation->matches ? status : NULL, failed);
    if (!operation->active)
        size = 0;
    else if (operation->object)
        LIST_REMOVE(operation, link);
    operation->active = false;
    if (size > 0 || is_last)
        extract_operation_deliver((Delivery){operation, 0, size, is_last});
}

/* Operations that share a handle were all complete when they began. */
static void complete_request(MPI_Request handle, const MPI_Status *status, bool failed, bool frees)
{
    Operation *operation = extract_operation_of(handle);
    bool is_last = operation && (frees || !operation->persistent);
    if (is_last)
        base_map_remove(&extract.requests, WORD(handle), 0);
    for (; operation; operation = operation->same_handle)
        deliver(operation, status, failed, is_last);
}

static void collect_one(CallFrame *frame, const Completion *c, MPI_Request handle, int index,
                        const MPI_Status *status, int result)
{
    bool freed = handle != MPI_REQUEST_NULL && c->requests[index] == MPI_REQUEST_NULL;
    if (result != MPI_SUCCESS && !c->peeks &&
        (freed ? false : shim_request_is_active(handle, shim_request(handle)) || !handle))
        return;
    if (freed) {
        frame->freed =
            base_reserve(frame->freed, &frame->freed_capacity, frame->freed_count + 1, sizeof(int));
        frame->freed[frame->freed_count++] = index;
    }
    frame->heard_from_peer = true;
    complete_request(handle, status,
                     shim_completion_is_plural(c) && result != MPI_SUCCESS
                         ? status->MPI_ERROR != MPI_SUCCESS
                         : result != MPI_SUCCESS,
                     false);
}

static void collect_completion(CallFrame *frame, const MPI_Request *before, int result)
{
    Completion c;
    shim_completion_read(frame->call, &c);
    int class = shim_error_class(result);
    if (frame->call->missed || shim_completion_is_malformed(&c) || class == MPI_ERR_ARG ||
        class == MPI_ERR_REQUEST)
        return;
    int count = c.form == FORM_SOME ? MIN(*c.number, c.count) : c.form == FORM_ALL ? c.count : 1;
    for (int i = 0; i < count; i++) {
        int index = c.form == FORM_SOME ? c.indices[i] : c.form == FORM_ANY ? *c.number : i;
        if (index >= 0 && index < c.count)
            collect_one(frame, &c, before[index], index, &frame->statuses[i], result);
    }
}

static void collect_object(Word object, const Word *target)
{
    for (Operation *operation = LIST_FIRST(&observing.awaiting_object), *next; operation;
         operation = next) {
        next = LIST_NEXT(operation, link);
        if (operation->object == object && (!target || (int)*target == operation->target))
            deliver(operation, NULL, false, !operation->has_request);
    }
}

static Word object_of(const CallFrame *frame)
{
    const Word *file = shim_call_arg(frame->call, 'f');
    return file ? *file : frame->window;
}

static void collect_orphans(void)
{
    Raised raised = shim_thread.raised;
    for (Operation *operation = LIST_FIRST(&observing.orphans), *next; operation;
         operation = next) {
        next = LIST_NEXT(operation, link);
        MPI_Status status;
        int result;
        if (replay_test(&operation->orphan, false, &status, &result)) {
            LIST_REMOVE(operation, link);
            deliver(operation, &status, result != MPI_SUCCESS, true);
        }
    }
    shim_thread.raised = raised;
}

/* A receive goes on after its request is freed. The replay gets another request to free. */
static void prepare_free(MPI_Request handle)
{
    Operation *operation = extract_operation_of(handle);
    ReplayRequest *request = shim_request(handle);
    if (operation && operation->active && request && request->forcing == FORCING_RECEIVE) {
        base_map_remove(&extract.requests, WORD(handle), 0);
        operation->orphan = request->inner;
        LIST_INSERT_HEAD(&observing.orphans, operation, link);
        REAL(MPI_Recv_init)(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, 0, shim_comm_any(), &request->inner);
    }
}

void replay_arrivals_prepare(CallFrame *frame)
{
    int count;
    const MPI_Request *requests = extract_call_requests(frame->call, &count);
    if (frame->call->id == CALL_MPI_Request_free && count > 0)
        prepare_free(*requests);
    if (format_call_info(frame->call->id)->shape == SHAPE_FINALIZE)
        while (!LIST_EMPTY(&observing.orphans))
            LIST_REMOVE(LIST_FIRST(&observing.orphans), link);
}

static void collect_request_call(CallFrame *frame, const MPI_Request *before, Shape shape)
{
    int count;
    extract_call_requests(frame->call, &count);
    for (int i = 0; i < count; i++) {
        Operation *operation = extract_operation_of(before[i]);
        if (!operation)
            continue;
        if (shape == SHAPE_START) {
            operation->active = true;
        } else if (shape == SHAPE_REQUEST_FREE) {
            complete_request(before[i], &(MPI_Status){0}, false, true);
        } else if (!frame->call->missed && operation->active && operation->partitions) {
            int64_t size = operation->given.bytes / operation->partitions;
            extract_operation_deliver(
                (Delivery){operation, (int)frame->call->args[1] * size, size, false});
        }
    }
}

void replay_arrivals_collect(CallFrame *frame, const MPI_Request *before, int result)
{
    Call *call = frame->call;
    Shape shape = format_call_info(call->id)->shape;
    bool failed = result != MPI_SUCCESS;
    if (shape == SHAPE_COMPLETE || shape == SHAPE_PEEK) {
        collect_completion(frame, before, result);
    } else if (shape == SHAPE_START || shape == SHAPE_REQUEST_FREE || shape == SHAPE_PARRIVED) {
        if (!failed)
            collect_request_call(frame, before, shape);
    } else if (!failed && shim_binding->traits[call->id] & TRAIT_ENDS_READS) {
        collect_object(object_of(frame), shim_call_arg(call, 'p'));
    } else if (!extract_call_defers(call) && !(shim_binding->traits[call->id] & TRAIT_REQUEST) &&
               (!failed || shim_error_class(result) == MPI_ERR_TRUNCATE)) {
        /* The status of a collective read may count more or less than this rank got. */
        bool is_counted = frame->status_count && !(shim_binding->traits[call->id] & TRAIT_FILE_ALL);
        frame->filled = size_of(&frame->given, is_counted ? frame->statuses : NULL, failed);
        frame->heard_from_peer = (frame->status_count && !call->missed) ||
                                 shape == SHAPE_COLLECTIVE || shape == SHAPE_COMM_CREATE ||
                                 shape == SHAPE_WIN_CREATE;
    }
    if (!LIST_EMPTY(&observing.orphans))
        collect_orphans();
}

void replay_arrivals_watch(const CallFrame *frame)
{
    Operation *operation = frame->operation;
    Call *call = frame->call;
    const Word *target = shim_call_arg(call, 'p');
    operation->active = !operation->persistent;
    operation->matches = shim_call_arg(call, 'P') || shim_call_arg(call, 'h');
    operation->has_request = shim_binding->traits[call->id] & TRAIT_REQUEST;
    operation->object = operation->has_request ? frame->window : object_of(frame);
    operation->target = target ? (int)*target : 0;
    operation->same_handle = NULL;
    if (operation->object)
        LIST_INSERT_HEAD(&observing.awaiting_object, operation, link);
    if (operation->has_request) {
        MapEntry *entry = base_map_put(&extract.requests, WORD(shim_plain_request(call)), 0);
        operation->same_handle = entry->pointer;
        entry->pointer = operation;
    }
}
