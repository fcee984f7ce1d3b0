/* Which handler replays each shape of call. */
#include "libreplay/mpi/call.h"
#include "libreplay/serialized.h"
#include "libshim/mpi/window.h"
#include "libshim/mpi/world.h"
#include "libshim/mpi/comm_calls.h"
#include "libshim/mpi/settings.h"

const Backend SHIM_BACKEND = {
    .handlers =
        {
            [SHAPE_QUERY] = replay_query,
            [SHAPE_INIT] = replay_init,
            [SHAPE_FINALIZE] = replay_finalize,
            [SHAPE_ABORT] = shim_world_abort,
            [SHAPE_SEND] = replay_send,
            [SHAPE_SEND_INIT] = replay_persistent,
            [SHAPE_RECV] = replay_recv,
            [SHAPE_IRECV] = replay_irecv,
            [SHAPE_RECV_INIT] = replay_persistent,
            [SHAPE_SENDRECV] = replay_sendrecv,
            [SHAPE_PROBE] = replay_probe,
            [SHAPE_COMPLETE] = replay_complete,
            [SHAPE_PEEK] = replay_complete,
            [SHAPE_START] = replay_start,
            [SHAPE_CANCEL] = replay_cancel,
            [SHAPE_REQUEST_FREE] = replay_request_free,
            [SHAPE_PARRIVED] = replay_parrived,
            [SHAPE_PERSISTENT] = replay_persistent,
            [SHAPE_COLLECTIVE] = replay_collective,
            [SHAPE_COMM_CREATE] = replay_comm_create,
            [SHAPE_COMM_GROUP] = replay_comm_create,
            [SHAPE_COMM_CONNECT] = replay_comm_create,
            [SHAPE_COMM_FREE] = replay_comm_free,
            [SHAPE_TOOL_INIT] = shim_settings_yield,
            [SHAPE_COMM_INFO] = shim_comm_forward,
            [SHAPE_ERRHANDLER_SET] = shim_errors_set,
            [SHAPE_ERRHANDLER_GET] = shim_errors_get,
            [SHAPE_ORDINARY] = replay_plain,
            [SHAPE_WIN_CREATE] = replay_window_create,
            [SHAPE_WIN_SHARE] = replay_window_create,
            [SHAPE_WIN_MAP] = shim_window_map,
            [SHAPE_WIN_STATE] = replay_window_state,
            [SHAPE_WIN_FLUSH] = replay_window_flush,
            [SHAPE_WIN_LOCK] = replay_window_lock,
            [SHAPE_WIN_TEST] = replay_window_test,
            [SHAPE_ATOMIC] = replay_atomic,
            [SHAPE_FILE] = replay_file,
            [SHAPE_UNREPRODUCED] = replay_plain,
        },
    .around = replay_call,
    .shortcuts = SHORTCUT_TABLE,
    .run_overdue_batches = replay_window_run_overdue_batches,
    .raise = shim_errors_raise,
    .ending = replay_ending,
    .exception = replay_exception,
    .serialized_call = replay_serialized_check,
    .forked = shim_dispatch_leave_board,
};
