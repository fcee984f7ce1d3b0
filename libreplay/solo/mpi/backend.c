/* Which handler serves each shape of call. All counted calls have the same one. */
#include "libshim/mpi/errors.h"
#include "libreplay/solo/mpi/serve.h"
#include "libshim/mpi/comm_calls.h"
#include "libshim/mpi/settings.h"

static void stop_at_exception(void)
{
    solo_log_stop(STOP_FAILED);
}

const Backend SHIM_BACKEND = {
    .handlers =
        {
            [SHAPE_QUERY] = solo_query,
            [SHAPE_INIT] = solo_init,
            [SHAPE_ABORT] = solo_abort,
            [SHAPE_TOOL_INIT] = shim_settings_yield,
            [SHAPE_WIN_MAP] = solo_window_map,
            [SHAPE_COMM_INFO] = shim_comm_forward,
            [SHAPE_ERRHANDLER_SET] = shim_errors_set,
            [SHAPE_ERRHANDLER_GET] = shim_errors_get,
        },
    .around = solo_serve,
    .raise = solo_raise,
    .ending = solo_ending,
    .exception = stop_at_exception,
    .forked = shim_dispatch_leave_board,
};
