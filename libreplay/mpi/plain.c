/* Calls that have no outcome to force. They are checked against the record, and then run. */
#include "libshim/mpi/plain.h"

#include "libreplay/mpi/arrival.h"
#include "libreplay/mpi/expect.h"
#include "libreplay/mpi/wait.h"
#include "libshim/mpi/comm_calls.h"
#include "libshim/mpi/layout.h"

int replay_plain_run(Call *call, const Event *event)
{
    /* Other ranks may need its part in the call that it never returned from. */
    if (UNLIKELY(!replayer.head) && replay_is_stuck(call)) {
        shim_need(shim_plain_need(event));
        replay_announce(BOARD_PARKED);
    }
    replay_arrival_await(call, event);
    replay_idle_enter_library();
    int result = shim_plain_run(call, event);
    replay_idle_leave_library();
    return result;
}

int replay_plain(Call *call)
{
    Event event = shim_plain_event(call);
    replay_expect(call, &event);
    replay_log_consume();
    return replay_plain_run(call, &event);
}

static void expect_member_event(Call *call, Event event)
{
    replay_expect(call, &event);
    replay_log_consume();
}

int replay_comm_create(Call *call)
{
    int result = replay_plain(call);
    replay_idle_enter_library();
    if (result == MPI_SUCCESS)
        shim_layout_follow(call);
    replay_idle_leave_library();
    if (result == MPI_SUCCESS && shim_comm_was_made(call)) {
        Event made = {.kind = EVENT_COMM, .call = call->id};
        const Event *head = replay_next(call, &made);
        if (head->kind != EVENT_COMM)
            replay_diverge(&made, "In the record, it gave this rank no communicator.");
        shim_comm_adopt(call, head->comm, expect_member_event);
    }
    return result;
}

int replay_comm_free(Call *call)
{
    Event event = shim_plain_event(call);
    replay_expect(call, &event);
    replay_log_consume();
    const Comm *comm = shim_comm_awaited(call);
    Need need = shim_plain_need(&event);
    for (uint64_t tries = 1; comm && shim_buffered_uses(comm->handle); tries++)
        replay_retry(tries, &need);
    return replay_plain_run(call, &event);
}
