/* The observer that captures an extract: everything that MPI gives this rank during the replay. */
#include "libreplay/observe/capture.h"

#include "libbase/kernel.h"
#include "libreplay/extract/mpi/query.h"
#include "libreplay/observe/mpi/arrivals.h"
#include "libreplay/mpi/handlers.h"
#include "libshim/core/flush.h"
#include "libshim/mpi/comm_calls.h"

typedef struct {
    CallFrame frame;
    Word status_argument; /* the program's */
    MPI_Request *before;
    size_t before_capacity;
} Capture;

static _Thread_local Capture *current;

static const char *why_unserved(const CallInfo *info)
{
    if (info->shape == SHAPE_WIN_SHARE)
        return "other ranks' loads and stores in a shared window cannot be seen";
    if (info->shape == SHAPE_COMM_CONNECT)
        return "it reaches processes outside the job";
    if (info->shape == SHAPE_UNREPRODUCED)
        return "an extract has no place for what it gives";
    return NULL;
}

static Word *status_argument(Call *call)
{
    Word *argument = shim_call_arg(call, 's');
    return argument ? argument : shim_call_arg(call, 'S');
}

/* The size of a message is in its status, which the program may ignore. */
static void lend_statuses(Capture *capture, Word *argument, size_t count)
{
    CallFrame *frame = &capture->frame;
    frame->statuses =
        base_reserve(frame->statuses, &frame->status_capacity, count + 1, sizeof(MPI_Status));
    frame->status_count = count;
    for (size_t i = 0; i < count; i++)
        frame->statuses[i] = (MPI_Status){
            .MPI_SOURCE = STATUS_BLANK, .MPI_TAG = STATUS_BLANK, .MPI_ERROR = STATUS_BLANK};
    capture->status_argument = *argument;
    *argument = (Word)frame->statuses;
}

static void begin(Call *call)
{
    const CallInfo *info = format_call_info(call->id);
    if (why_unserved(info))
        extract_fail("calls %s, which cannot be served alone: %s", info->name, why_unserved(info));
    Capture *capture = extract_frame_begin(call, sizeof *capture);
    capture->frame.outer = current ? &current->frame : NULL;
    current = capture;

    int count;
    const MPI_Request *requests = extract_call_requests(call, &count);
    if (count > 0) {
        capture->before = base_reserve(capture->before, &capture->before_capacity, (size_t)count,
                                       sizeof(MPI_Request));
        memcpy(capture->before, requests, (size_t)count * sizeof(MPI_Request));
    }
    Word *statuses = status_argument(call);
    if (statuses)
        lend_statuses(capture, statuses, shim_call_arg(call, 'S') ? (size_t)count : 1);
    replay_arrivals_prepare(&capture->frame);
}

static void identify_handles(CallFrame *frame)
{
    Call *call = frame->call;
    Shape shape = format_call_info(call->id)->shape;
    const Word *taken = shim_call_arg(call, 'h');
    if ((shape == SHAPE_COMM_CREATE || shape == SHAPE_COMM_GROUP) && shim_comm_was_made(call)) {
        MPI_Comm made = *(MPI_Comm *)shim_pointer(*shim_call_arg(call, 'C'));
        frame->comm = shim_comm(made)->number;
        extract_identify('c', WORD(made));
    } else if (shape == SHAPE_PROBE && taken && !call->missed) {
        bool is_nobodys = *(MPI_Message *)shim_pointer(*taken) == MPI_MESSAGE_NO_PROC;
        frame->message = is_nobodys ? MESSAGE_FROM_NOBODY : MESSAGE_TAKEN;
    }
}

static void end(Call *call, int result)
{
    if (format_call_info(call->id)->shape == SHAPE_INIT && result == MPI_SUCCESS)
        extract_query_open(call);
    Capture *capture = current;
    if (!capture)
        return;
    CallFrame *frame = &capture->frame;
    current = (Capture *)frame->outer;
    Word *statuses = status_argument(call);
    if (statuses)
        *statuses = capture->status_argument;
    replay_arrivals_collect(frame, capture->before, result);
    if (result == MPI_SUCCESS)
        identify_handles(frame);

    Note *note = extract_note_open();
    extract_envelope(note, &(uint64_t){shim_thread.name}, &frame->envelope);
    extract_frame_end(frame, note, result);
    if (frame->operation)
        replay_arrivals_watch(frame);
    extract_frame_free(frame);
}

/* An extract lacks a change that comes between such a call and the program's load. So a rank that
 * polls in a tight loop is made to spend nearly all its time before the call. */
static void nap_if_polling(void)
{
    enum { LOOKS = 8, NAP_NANOSECONDS = 1000000 };
    static _Thread_local uint64_t calls, looks;
    looks = calls == shim.status->calls ? looks + 1 : 0;
    calls = shim.status->calls;
    if (looks < LOOKS)
        return;
    shim_unlock();
    KERNEL(nanosleep, &(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    shim_lock();
}

int replay_query(Call *call)
{
    Idling idling = shim_flush_idling(call->id);
    if (call->id == CALL_MPI_Win_get_attr || idling == IDLE_UNSEEN)
        return shim_forward(call);
    if (idling == IDLE_NEVER)
        return extract_query(call);
    nap_if_polling();
    begin(call);
    shim_unlock();
    int result = shim_forward(call);
    shim_lock();
    end(call, result);
    return result;
}

static bool start(void)
{
    return shim.backend == &SHIM_BACKEND && replay_capture_open();
}

static __attribute__((constructor)) void add_observer(void)
{
    static Observer observer = {.start = start, .begin = begin, .end = end};
    replay_observer_add(&observer);
}
