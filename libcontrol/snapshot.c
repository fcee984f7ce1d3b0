#include "libcontrol/snapshot.h"

#include "libformat/calls.h"

RankSnapshot control_snapshot_of(const RankStatus *status)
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
    for (const Activity *thread = status->threads; thread < status->threads + STATUS_THREADS;
         thread++) {
        ActivityState state = thread->state;
        rank.threads += state != ACTIVITY_UNUSED;
        rank.threads_in_mpi += state == ACTIVITY_INSIDE;
        rank.threads_polling += state == ACTIVITY_POLLING;
        Shape shape = format_call_info(thread->call)->shape;
        rank.in_ordered_call |=
            state == ACTIVITY_INSIDE && (shape == SHAPE_ATOMIC || shape == SHAPE_WIN_LOCK);
        rank.in_file_call |= state == ACTIVITY_INSIDE && shape == SHAPE_FILE;
    }
    return rank;
}
