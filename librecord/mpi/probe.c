/* Probes. One that takes its message off the queue is logged as the receive. */
#include "libshim/mpi/probe.h"

#include "librecord/mpi/matches.h"
#include "librecord/mpi/settings.h"
#include "libshim/mpi/completion.h"

int record_probe(Call *call)
{
    Probe probe = shim_probe_read(call);
    shim_need(shim_event_need(&probe.event, NEED_RECEIVE));
    if (UNLIKELY(shim_status_is_missing(*probe.status) || (probe.polls && !probe.flag) ||
                 (probe.event.kind == EVENT_RECEIVE && !probe.taken)))
        return record_refusal(call, shim_forward_unlocked(call));
    MPI_Status own;
    if (!shim_statuses(*probe.status))
        *probe.status = (Word)&own;
    MPI_Status *status = shim_pointer(*probe.status);
    int result;
    if (UNLIKELY(shim.threaded) && !probe.flag) {
        while (!shim_probe_try(&probe, status, &result))
            shim_thread_yield();
    } else {
        result = shim_forward_short(call);
    }
    if (UNLIKELY(result != MPI_SUCCESS))
        return record_refusal(call, result);

    if (probe.flag && !*probe.flag) {
        record_log_miss(call, &probe.event);
    } else {
        record_match(&probe.event, status, false);
        record_matches_before(&probe.event, NULL);
        record_log_outcome(probe.event, probe.flag);
        if (call->id == CALL_MPI_Iprobe)
            record_log_peek(call);
        record_settings_poll();
    }
    record_matches_poll();
    return result;
}
