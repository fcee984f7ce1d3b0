/* One-sided calls: each waits at its target until the ticket that it had is served. */
#include "libreplay/mpi/expect.h"
#include "libreplay/mpi/wait.h"
#include "libshim/mpi/epoch.h"
#include "libshim/mpi/plain.h"

int replay_window_create(Call *call)
{
    int result = replay_plain(call);
    replay_idle_enter_library();
    if (result == MPI_SUCCESS)
        shim_window_adopt(call);
    replay_idle_leave_library();
    return result;
}

int replay_window_state(Call *call)
{
    Window *window = shim_window_of(call);
    int result = replay_plain(call);
    replay_idle_enter_library();
    if (result == MPI_SUCCESS)
        shim_epoch_update(call, window);
    replay_idle_leave_library();
    return result;
}

/* Whether the call had tickets, and can have them now. */
static bool is_ordered(Call *call, const Access *access)
{
    Event event = shim_plain_event(call);
    bool had_tickets = replay_next(call, &event)->kind == EVENT_TICKET;
    if (had_tickets && access->order == ORDER_IMPOSSIBLE)
        replay_diverge(&event, "This MPI has refused a window that it takes to order the call.");
    if (had_tickets && access->order == ORDER_NEEDLESS)
        replay_diverge(&event, "It is made in another kind of epoch, or on another window.");
    return had_tickets;
}

/* The last ticket is used up after the call, so that no other thread gets ahead of it. */
static int run_with_tickets(Call *call, Access *access)
{
    TicketWindow *tickets = access->window->tickets;
    shim_epoch_call_targets(access, 1);
    replay_idle_enter_library();
    for (int target = access->first; target <= access->last; target++) {
        Event event = shim_epoch_ticket(call, access, target);
        replay_expect(call, &event);
        shim_need(shim_plain_need(&event));
        shim_epoch_await_exposure(access, replay_pause);
        shim_tickets_await(tickets, target, (uint32_t)replayer.cursor->value, replay_pause);
        if (target < access->last)
            replay_log_consume();
    }
    replay_idle_enter_library();
    int result = shim_epoch_run(call, access);
    for (int target = access->first; target <= access->last; target++)
        shim_tickets_pass(tickets, target);
    shim_epoch_call_targets(access, -1);
    replay_idle_leave_library();
    replay_log_consume();
    return result;
}

/* Whoever holds the lock now had let go of it before this ticket was served, and so needs no later
 * one. */
int replay_window_lock(Call *call)
{
    Access access = shim_epoch_access(call);
    if (!is_ordered(call, &access))
        return replay_window_state(call);
    int result = run_with_tickets(call, &access);
    if (result == MPI_SUCCESS)
        shim_epoch_update(call, access.window);
    return result;
}

int replay_atomic(Call *call)
{
    Access access = shim_epoch_access(call);
    if (!is_ordered(call, &access))
        return replay_plain(call);
    int result = run_with_tickets(call, &access);
    if (replayer.verify && result == MPI_SUCCESS && access.order != ORDER_IMPOSSIBLE)
        shim_result_fetched(call);
    return result;
}

int replay_window_test(Call *call)
{
    Event event = {.kind = EVENT_COMPLETE, .call = call->id};
    int *done = shim_pointer(call->args[1]);
    *done = false;
    if (replay_miss(call, &event))
        return MPI_SUCCESS;
    replay_next(call, &event);
    Need need = {.kind = NEED_OTHER, .call = call->id, .peer = WILDCARD};
    int result;
    for (uint64_t tries = 1; (result = shim_forward_short(call)) == MPI_SUCCESS && !*done;)
        replay_retry(tries++, &need);
    replay_log_consume();
    return result;
}
