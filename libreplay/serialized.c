#include "libreplay/serialized.h"

#include <inttypes.h>
#include <stdlib.h>

#include "libformat/describe.h"
#include "libreplay/log.h"

static void find_change(void)
{
    do
        replayer.serialized.change = format_cursor_next(replayer.serialized.cursor);
    while (replayer.serialized.change && !(replayer.serialized.change->kind == EVENT_THREAD &&
                                           replayer.serialized.change->flags & FLAG_VALUE));
}

void replay_serialized_check(void)
{
    if (replayer.slot->caveats & CAVEAT_THREADS || shim.status->calls > replayer.last_call)
        return;
    if (!replayer.serialized.cursor) {
        replayer.serialized.cursor = format_cursor_open(&replayer.file, STREAM_CALLS);
        find_change();
    }
    for (; replayer.serialized.change && replayer.serialized.cursor->value <= shim.status->calls;
         find_change())
        replayer.serialized.thread = (uint64_t)replayer.serialized.change->bytes;
    if (replayer.serialized.thread == shim_thread.name ||
        !replay_log_caveat_for_all(CAVEAT_THREADS))
        return;
    char *then = format_describe_thread(replayer.serialized.thread);
    char *now = format_describe_thread(shim_thread.name);
    base_remark("rank %d: thread %s makes call %" PRIu64
                ", which thread %s made; the replay goes on\n"
                "  The program's own locks and OpenMP's schedules are not recorded.",
                replayer.file.rank, now, shim.status->calls, then);
    free(now);
    free(then);
}
