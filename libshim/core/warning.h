/* What both sides tell the user about a call that is not reproduced. */
#ifndef LIBSHIM_CORE_WARNING_H
#define LIBSHIM_CORE_WARNING_H

#include "libshim/core/call.h"

static inline void shim_warn_unreproduced(CallId call)
{
    const char *what = "its outcome can vary and is not reproduced";
    if (call == CALL_MPI_Cancel)
        what = "it cancelled a send, which is not reproduced";
    else if (format_call_info(call)->shape == SHAPE_COMM_CONNECT)
        what = "processes outside the job are not recorded";
    else if (format_call_info(call)->shape == SHAPE_WIN_SHARE ||
             format_call_info(call)->shape == SHAPE_WIN_MAP)
        what = "loads and stores in a shared window are not reproduced";
    base_remark("warning: %s: %s, so a replay may differ", format_call_name(call), what);
}

#endif
