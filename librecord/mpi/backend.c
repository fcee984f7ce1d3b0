/* Which handler records each shape of call. */
#include "librecord/mpi/handlers.h"
#include "libshim/mpi/world.h"
#include "libshim/mpi/comm_calls.h"
#include "librecord/mpi/settings.h"

const Backend SHIM_BACKEND = {
    .handlers =
        {
            [SHAPE_INIT] = record_init,
            [SHAPE_FINALIZE] = record_finalize,
            [SHAPE_ABORT] = shim_world_abort,
            [SHAPE_SEND] = record_send,
            [SHAPE_SEND_INIT] = record_persistent,
            [SHAPE_RECV] = record_recv,
            [SHAPE_IRECV] = record_irecv,
            [SHAPE_RECV_INIT] = record_persistent,
            [SHAPE_SENDRECV] = record_sendrecv,
            [SHAPE_PROBE] = record_probe,
            [SHAPE_COMPLETE] = record_complete,
            [SHAPE_PEEK] = record_complete,
            [SHAPE_START] = record_start,
            [SHAPE_CANCEL] = record_cancel,
            [SHAPE_REQUEST_FREE] = record_request_free,
            [SHAPE_PARRIVED] = record_parrived,
            [SHAPE_PERSISTENT] = record_persistent,
            [SHAPE_COLLECTIVE] = record_collective,
            [SHAPE_COMM_CREATE] = record_comm_create,
            [SHAPE_COMM_GROUP] = record_comm_create,
            [SHAPE_COMM_CONNECT] = record_comm_create,
            [SHAPE_COMM_FREE] = record_comm_free,
            [SHAPE_TOOL_INIT] = record_settings_yield,
            [SHAPE_COMM_INFO] = shim_comm_forward,
            [SHAPE_ERRHANDLER_SET] = shim_errors_set,
            [SHAPE_ERRHANDLER_GET] = shim_errors_get,
            [SHAPE_ORDINARY] = record_plain,
            [SHAPE_WIN_CREATE] = record_window_create,
            [SHAPE_WIN_SHARE] = record_window_create,
            [SHAPE_WIN_MAP] = record_window_map,
            [SHAPE_WIN_STATE] = record_window_state,
            [SHAPE_WIN_FLUSH] = record_window_flush,
            [SHAPE_WIN_LOCK] = record_window_lock,
            [SHAPE_WIN_TEST] = record_window_test,
            [SHAPE_ATOMIC] = record_atomic,
            [SHAPE_FILE] = record_file,
            [SHAPE_UNREPRODUCED] = record_unreproduced,
        },
    .shortcuts = SHORTCUT_TABLE,
    .raise = shim_errors_raise,
    .ending = record_ending,
    .ending_delay = record_ending_delay,
    .serialized_call = record_log_serialized_call,
    .forked = record_forked,
};
