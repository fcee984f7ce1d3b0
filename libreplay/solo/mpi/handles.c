#include "libreplay/solo/mpi/handles.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "libreplay/extract/mpi/query.h"
#include "libreplay/solo/state.h"
#include "libshim/mpi/plain.h"
#include "libshim/mpi/progress.h"
#include "libshim/mpi/world.h"
#include "libshim/mpi/comm_calls.h"

typedef enum {
    ACTION_UNKNOWN,
    ACTION_NOTHING,
    ACTION_FORWARD,
    ACTION_TRY,
    ACTION_DUPLICATE
} Action;

/* What a window was to be. */
typedef struct {
    void *base;
    int flavor;
} WindowAttributes;

static Action action_of(CallId id)
{
    static const struct {
        const char *pattern;
        Action action;
    } actions[] = {
        {"MPI_@(Buffer_detach*|*_detach_buffer*|Grequest_start|Win_free|File_close)",
         ACTION_FORWARD},
        {"MPI_File_get_view", ACTION_FORWARD},
        {"MPI_File_set_view", ACTION_TRY},
        {"MPI_Comm_?(i)dup*", ACTION_DUPLICATE},
        {"*", ACTION_NOTHING},
    };
    for (size_t i = 0; solo.handles.actions[id] == ACTION_UNKNOWN; i++)
        if (fnmatch(actions[i].pattern, format_call_name(id), FNM_EXTMATCH) == 0)
            solo.handles.actions[id] = (uint8_t)actions[i].action;
    return (Action)solo.handles.actions[id];
}

static void *output(Call *call, char role)
{
    const Word *argument = shim_call_arg(call, role);
    return argument ? shim_pointer(*argument) : NULL;
}

static void require(int result, const Call *call)
{
    if (result != MPI_SUCCESS)
        base_fatal("this MPI cannot make the handle for %s in a single process: error class %d",
                   format_call_name(call->id), shim_error_class(result));
}

static MPI_Request take_spare(void)
{
    return HANDLE(MPI_Request, solo.handles.spares[--solo.handles.spare_count]);
}

static void free_spares(void)
{
    while (solo.handles.spare_count > 0) {
        MPI_Request request = take_spare();
        REAL(MPI_Grequest_complete)(request);
        REAL(MPI_Request_free)(&request);
    }
}

/* The blocking form, whose arguments are the same up to the request. */
static int duplicate(Call *call)
{
    Call blocking = *call;
    blocking.id = shim_call_arg(call, 'i') ? CALL_MPI_Comm_dup_with_info : CALL_MPI_Comm_dup;
    return shim_forward_unlocked(&blocking);
}

/* In a single process, Open MPI can only allocate windows. */
static int make_window(Call *call)
{
    const Word *a = call->args;
    const Word *info = shim_call_arg(call, 'i');
    MPI_Win *window = output(call, 'W');
    bool is_dynamic = call->id == CALL_MPI_Win_create_dynamic;
    bool is_substitute =
        strcmp(shim_binding->abi, "openmpi") == 0 && strstr(format_call_name(call->id), "create");
    void *unused;
    int result = is_substitute ? REAL(MPI_Win_allocate)(is_dynamic ? 0 : (MPI_Aint)a[1],
                                                        is_dynamic ? 1 : (int)a[2], MPI_INFO_NULL,
                                                        HANDLE(MPI_Comm, info[1]), &unused, window)
                               : shim_forward(call);
    if (result != MPI_SUCCESS)
        return result;
    free(base_map_remove(&solo.handles.windows, WORD(*window), 0));
    if (is_substitute) {
        WindowAttributes *attributes = base_alloc(1, sizeof *attributes);
        *attributes = is_dynamic ? (WindowAttributes){MPI_BOTTOM, MPI_WIN_FLAVOR_DYNAMIC}
                                 : (WindowAttributes){shim_pointer(a[0]), MPI_WIN_FLAVOR_CREATE};
        base_map_put(&solo.handles.windows, WORD(*window), 0)->pointer = attributes;
    }
    return result;
}

int solo_handles_window_attribute(Call *call)
{
    int result = shim_forward(call);
    WindowAttributes *attributes =
        base_map_get(&solo.handles.windows, WORD(HANDLE(MPI_Win, call->args[0])), 0);
    int key = (int)call->args[1];
    if (result == MPI_SUCCESS && attributes &&
        (key == MPI_WIN_BASE || key == MPI_WIN_CREATE_FLAVOR))
        *(void **)shim_pointer(call->args[2]) =
            key == MPI_WIN_BASE ? attributes->base : &attributes->flavor;
    return result;
}

int solo_handles_prepare(Call *call)
{
    switch (format_call_info(call->id)->shape) {
    case SHAPE_FINALIZE:
        if (shim_mpi.world.users == 1)
            free_spares();
        return shim_world_finalize(call);
    case SHAPE_WIN_CREATE:
        return make_window(call);
    case SHAPE_COMM_FREE:
        return shim_comm_free(call);
    default:
        break;
    }
    Action action = action_of(call->id);
    if (action == ACTION_NOTHING)
        return MPI_SUCCESS;
    int result = action == ACTION_DUPLICATE ? duplicate(call) : shim_forward_unlocked(call);
    return action == ACTION_TRY ? MPI_SUCCESS : result;
}

static void make_request(const CallFrame *frame)
{
    MPI_Request *request = output(frame->call, 'q');
    if (frame->call->id == CALL_MPI_Grequest_start) {
        base_map_put(&solo.handles.programs_own, WORD(*request), 0)->number = 1;
        return;
    }
    *request = solo.handles.spare_count > 0 ? take_spare() : shim_progress_make_dummy();
    if (frame->operation && frame->operation->persistent)
        base_map_put(&extract.requests, WORD(*request), 0)->pointer = frame->operation;
}

static bool is_programs_own(MPI_Request request)
{
    return base_map_get(&solo.handles.programs_own, WORD(request), 0);
}

/* The program's own request has callbacks to run. Its status is in the note already. */
static void free_request(MPI_Request *request, bool completes)
{
    if (is_programs_own(*request)) {
        base_map_remove(&solo.handles.programs_own, WORD(*request), 0);
        shim_unlock();
        if (completes)
            REAL(MPI_Wait)(request, &(MPI_Status){0});
        else
            REAL(MPI_Request_free)(request);
        shim_lock();
    } else if (*request != MPI_REQUEST_NULL) {
        base_map_remove(&extract.requests, WORD(*request), 0);
        solo.handles.spares = base_reserve(solo.handles.spares, &solo.handles.spare_capacity,
                                           solo.handles.spare_count + 1, sizeof(Word));
        solo.handles.spares[solo.handles.spare_count++] = WORD(*request);
    }
    *request = MPI_REQUEST_NULL;
}

static void finish_requests(const CallFrame *frame, Shape shape, int result)
{
    int count;
    MPI_Request *requests = extract_call_requests(frame->call, &count);
    for (size_t i = 0; i < frame->freed_count; i++)
        free_request(&requests[frame->freed[i]], true);
    if (result != MPI_SUCCESS)
        return;
    if (shape == SHAPE_REQUEST_FREE)
        free_request(requests, false);
    else if (shape == SHAPE_CANCEL && is_programs_own(*requests))
        shim_forward_unlocked(frame->call);
    else if (!requests && shim_binding->traits[frame->call->id] & TRAIT_REQUEST)
        make_request(frame);
}

static void ignore_event(Call *call, Event event)
{
    (void)call;
    (void)event;
}

/* Unlike a duplicate, a split inherits the error handler but no attributes. */
static void make_comm(const CallFrame *frame)
{
    Call *call = frame->call;
    MPI_Comm *made = output(call, 'C');
    const Word *parent = shim_call_arg(call, 'c');
    const Word *info = shim_call_arg(call, 'i');
    if (frame->comm == COMM_ID_NONE) {
        *made = MPI_COMM_NULL;
        return;
    }
    if (!parent)
        require(REAL_WORDS(MPI_Comm_create_from_group, WORD(shim_mpi.world.group), info[-1],
                           info[0], info[1], (Word)made),
                call);
    else if (action_of(call->id) != ACTION_DUPLICATE)
        require(REAL(MPI_Comm_split)(HANDLE(MPI_Comm, *parent), 0, 0, made), call);
    shim_comm_adopt(call, frame->comm, ignore_event);
    extract_identify('c', WORD(*made));
}

static void make_message(const CallFrame *frame, MPI_Message *message)
{
    MPI_Comm comm = HANDLE(MPI_Comm, *shim_call_arg(frame->call, 'c'));
    MPI_Request request;
    *message = frame->message == MESSAGE_NONE ? MPI_MESSAGE_NULL : MPI_MESSAGE_NO_PROC;
    if (frame->message == MESSAGE_TAKEN) {
        require(REAL(MPI_Isend)(NULL, 0, MPI_BYTE, 0, 0, comm, &request), frame->call);
        REAL(MPI_Mprobe)(0, 0, comm, message, MPI_STATUS_IGNORE);
        REAL(MPI_Request_free)(&request);
    }
}

/* The program's own files are never touched. */
static void make_file(Call *call, MPI_File *file)
{
    const char *folder = getenv("TMPDIR");
    char *path = base_format("%s/mpirr-solo-XXXXXX", folder && *folder ? folder : P_tmpdir);
    int fd = mkstemp(path);
    int result = fd < 0 ? MPI_ERR_IO
                        : REAL(MPI_File_open)(HANDLE(MPI_Comm, call->args[0]), path, MPI_MODE_RDWR,
                                              MPI_INFO_NULL, file);
    if (fd >= 0) {
        unlink(path);
        close(fd);
    }
    free(path);
    require(result, call);
}

/* libshim sees to the handlers of communicators. */
static void raise_on_object(const CallFrame *frame, int result)
{
    const Word *file = shim_call_arg(frame->call, 'f');
    if (frame->call->id == CALL_MPI_File_open)
        *(MPI_File *)output(frame->call, 'O') = MPI_FILE_NULL;
    if (shim_thread.raised.pending)
        return;
    shim_unlock();
    if (file && *file)
        REAL(MPI_File_call_errhandler)(shim_pointer(*file), result);
    else if (frame->window)
        REAL(MPI_Win_call_errhandler)(HANDLE(MPI_Win, frame->window), result);
    shim_lock();
}

void solo_handles_finish(const CallFrame *frame, int result)
{
    Call *call = frame->call;
    Shape shape = format_call_info(call->id)->shape;
    MPI_Message *message = output(call, 'h');
    if (result == MPI_SUCCESS && (shape == SHAPE_COMM_CREATE || shape == SHAPE_COMM_GROUP))
        make_comm(frame);
    else if (result == MPI_SUCCESS && call->id == CALL_MPI_File_open)
        make_file(call, output(call, 'O'));
    else if (message && shape == SHAPE_PROBE && result == MPI_SUCCESS)
        make_message(frame, message);
    else if (message && shape != SHAPE_PROBE && *message != MPI_MESSAGE_NULL)
        REAL(MPI_Mrecv)(NULL, 0, MPI_BYTE, message, MPI_STATUS_IGNORE);
    if (!call->missed)
        finish_requests(frame, shape, result);
    if (result != MPI_SUCCESS)
        raise_on_object(frame, result);
}
