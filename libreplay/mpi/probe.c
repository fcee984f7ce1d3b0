/* Probes. One that found a message waits for that message. */
#include "libreplay/mpi/call.h"
#include "libreplay/mpi/wait.h"
#include "libshim/mpi/completion.h"
#include "libshim/mpi/probe.h"

int replay_probe(Call *call)
{
    Probe probe = shim_probe_read(call);
    Event event = probe.event;
    shim_need(shim_event_need(&event, NEED_RECEIVE));
    if (probe.flag && replay_miss(call, &event)) {
        *probe.flag = false;
        if (probe.taken)
            *probe.taken = MPI_MESSAGE_NULL;
        return MPI_SUCCESS;
    }
    event.bytes = -1;
    const Event *head = replay_next(call, &event);
    replay_expect_envelope(head, &event);

    probe.wanted = replay_forced(&probe.wanted, head->peer, head->tag);
    Need need = shim_event_need(head, NEED_RECEIVE);
    MPI_Status own;
    MPI_Status *status = shim_statuses(*probe.status) ? shim_pointer(*probe.status) : &own;
    int result;
    for (uint64_t tries = 1; !shim_probe_try(&probe, status, &result); tries++)
        replay_retry(tries, &need);
    replay_expect_match(status, result);
    if (probe.flag)
        *probe.flag = true;
    return result;
}

HOT int iprobe(Call *call)
{
    if (UNLIKELY(replayer.polls_left < 2))
        return replay_probe(call);
    Probe probe = shim_probe_read(call);
    *probe.flag = false;
    shim_need(shim_event_need(&probe.event, NEED_RECEIVE));
    replay_count_miss(call, &probe.event);
    return MPI_SUCCESS;
}

REPLAY_SHORTCUT(MPI_Iprobe, iprobe(call))
