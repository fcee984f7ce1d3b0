/* Probes. One that takes its message off the queue is logged as the receive. */
#include "libshim/mpi/probe.h"

#include "librecord/mpi/matches.h"
#include "librecord/mpi/settings.h"
#include "libshim/mpi/completion.h"

HOT void log_found(Call *call, Event event, const MPI_Status *status, bool polls)
{
    record_match(&event, status, false);
    record_matches_before(&event, NULL);
    record_log_outcome(event, polls);
    if (call->id == CALL_MPI_Iprobe)
        record_log_peek(call);
    record_settings_poll();
}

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
            shim_thread_give_way();
    } else {
        result = shim_forward_short(call);
    }
    if (UNLIKELY(result != MPI_SUCCESS))
        return record_refusal(call, result);
    if (probe.flag && !*probe.flag)
        record_log_miss(call, &probe.event);
    else
        log_found(call, probe.event, status, probe.flag);
    record_matches_poll();
    return result;
}

static __attribute__((noinline)) void log_iprobe(Call *call, const MPI_Status *status)
{
    Event event = shim_probe_read(call).event;
    shim_need(shim_event_need(&event, NEED_RECEIVE));
    log_found(call, event, status, true);
}

/* It cannot block, so its arguments can wait until MPI has checked them. */
HOT int iprobe(Call *call)
{
    const Word *a = call->args;
    MPI_Status own;
    MPI_Status *status = a[4] == (Word)MPI_STATUS_IGNORE ? &own : shim_pointer(a[4]);
    int result =
        REAL(MPI_Iprobe)((int)a[0], (int)a[1], HANDLE(MPI_Comm, a[2]), shim_pointer(a[3]), status);
    if (UNLIKELY(result != MPI_SUCCESS))
        return record_refusal(call, result);
    if (*(int *)shim_pointer(a[3])) {
        log_iprobe(call, status);
    } else {
        ASSUME(call->id == CALL_MPI_Iprobe);
        Event event = shim_probe_read(call).event;
        shim_need(shim_event_need(&event, NEED_RECEIVE));
        record_log_miss(call, &event);
    }
    record_matches_poll();
    return MPI_SUCCESS;
}

SHORTCUT(MPI_Iprobe, iprobe(call))
