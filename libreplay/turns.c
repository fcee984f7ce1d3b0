#include "libreplay/turns.h"

#include <inttypes.h>
#include <stdlib.h>

#include "libformat/describe.h"
#include "libreplay/log.h"

/* The replayer's own cursor cannot tell: it is ahead by any number of folded sends. */
static Cursor *cursor;
static const Event *change; /* the next change of thread, at the call in the cursor's value */
static uint64_t recorded;

static void find_change(void)
{
    do
        change = format_cursor_next(cursor);
    while (change && !(change->kind == EVENT_THREAD && change->flags & FLAG_VALUE));
}

void replay_turns_check(void)
{
    if (replayer.slot->caveats & CAVEAT_THREADS || shim_status->calls > replayer.last_call)
        return;
    if (!cursor) {
        cursor = format_cursor_open(&replayer.file, STREAM_CALLS);
        find_change();
    }
    for (; change && cursor->value <= shim_status->calls; find_change())
        recorded = (uint64_t)change->bytes;
    if (recorded == shim_thread.name || !replay_log_caveat_for_all(CAVEAT_THREADS))
        return;
    char *then = format_describe_thread(recorded);
    char *now = format_describe_thread(shim_thread.name);
    base_remark("rank %d: thread %s makes call %" PRIu64
                ", which thread %s made; the replay goes on\n"
                "  The program's own locks and OpenMP's schedules are not recorded.",
                replayer.file.rank, now, shim_status->calls, then);
    free(now);
    free(then);
}
