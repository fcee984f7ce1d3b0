#include "libcontrol/snapshot.h"

#include "libbase/map.h"
#include "libformat/calls.h"

RankSnapshot control_snapshot_of(const RankStatus *status, const ThreadTable *threads)
{
    RankSnapshot rank = {.state = BOARD_RUNNING,
                         .progress = format_status_progress(status),
                         .calls = status->calls,
                         .vain_polls = status->polls + status->empty_polls,
                         .ending = status->ending.kind,
                         .code = status->ending.code,
                         .finalized = status->finalized,
                         .failed = format_status_failed(status),
                         .raised = status->raised,
                         .recording_stopped = status->stopped_errno};
    for (const ThreadStatus *thread = threads->items; thread < threads->items + threads->count;
         thread++) {
        ActivityState state = thread->activity.state;
        bool is_blocked = format_thread_is_blocked(thread);
        rank.threads++;
        rank.threads_in_mpi += state == ACTIVITY_INSIDE;
        rank.threads_polling += state == ACTIVITY_POLLING && !is_blocked;
        rank.threads_blocked += is_blocked;
        rank.blocked_digest += is_blocked ? (uint32_t)base_hash(thread->name, thread->waits) : 0;
        Shape shape = format_call_info(thread->activity.call)->shape;
        rank.in_file_call |= state == ACTIVITY_INSIDE && shape == SHAPE_FILE;
    }
    return rank;
}
