/* One-sided calls: each waits at its target until the ticket that it had is served. */
#include "libreplay/mpi/expect.h"
#include "libreplay/mpi/wait.h"
#include "libshim/mpi/batch.h"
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

/* For a call that was ordered in the record. */
static void expect_order(Call *call, const Access *access)
{
    if (LIKELY(access->order >= ORDER_DIRECT))
        return;
    Event event = shim_plain_event(call);
    if (access->order == ORDER_IMPOSSIBLE)
        replay_diverge(&event, "This MPI has refused a window that it takes to order the call.");
    replay_diverge(&event, "It is made in another kind of epoch, or on another window.");
}

static const Event *next_event(Call *call)
{
    const Word *rank = shim_call_arg(call, 'p');
    return replay_next(call, &(Event){.kind = EVENT_CALL,
                                      .call = call->id,
                                      .peer = rank ? shim_peer((int)*rank) : WILDCARD});
}

static void await_tickets(Call *call, const Access *access)
{
    expect_order(call, access);
    shim_epoch_call_targets(call, access, 1);
    replay_idle_enter_library();
    for (int target = access->first; target <= access->last; target++) {
        Event event = shim_epoch_ticket(call, access, target);
        replay_expect(call, &event);
        shim_need(shim_plain_need(&event));
        shim_epoch_await_exposure(access, replay_pause);
        shim_tickets_await(access->window->tickets, target, (uint32_t)replayer.cursor->value,
                           replay_pause);
        if (target < access->last)
            replay_log_consume();
    }
    replay_idle_enter_library();
}

/* The last ticket is used up after the call, so that no other thread gets ahead of it. */
static void pass_tickets(const Call *call, const Access *access)
{
    for (int target = access->first; target <= access->last; target++)
        shim_tickets_pass(access->window->tickets, target);
    shim_epoch_call_targets(call, access, -1);
    replay_idle_leave_library();
    replay_log_consume();
}

static void run_batch(Call *call, Access *access)
{
    await_tickets(call, access);
    shim_batch_run(access);
    pass_tickets(call, access);
    shim_activity()->need_count = 0;
}

static bool next_overdue(Call *call, Access *access)
{
    return replay_head_is_for(call) && shim_batch_next_due(call, access);
}

/* The tickets before it may depend on what this rank has yet to do outside MPI. */
void replay_window_run_overdue_batches(void)
{
    Call call = {.id = BATCH_OUTSIDE};
    for (Access access = {0}; next_overdue(&call, &access) && shim_epoch_is_exposed(&access) &&
                              shim_tickets_is_served(access.window->tickets, access.first,
                                                     (uint32_t)replayer.cursor->value);)
        run_batch(&call, &access);
}

void replay_window_catch_up(void)
{
    Call call = {.id = BATCH_OUTSIDE};
    for (Access access = {0}; next_overdue(&call, &access);)
        run_batch(&call, &access);
}

void replay_window_run_batches(Call *call)
{
    replay_window_catch_up();
    for (Access access = {0}; shim_batch_next_due(call, &access);)
        run_batch(call, &access);
}

int replay_window_flush(Call *call)
{
    Window *window = shim_window_of(call);
    return shim_batch_result(window, replay_plain(call));
}

int replay_window_state(Call *call)
{
    Window *window = shim_window_of(call);
    int result = replay_plain(call);
    int outcome = shim_batch_result(window, result);
    if (result != MPI_SUCCESS)
        return result;
    replay_idle_enter_library();
    shim_epoch_update(call, window);
    replay_idle_leave_library();
    return outcome;
}

/* Whoever holds the lock now had let go of it before this ticket was served, and so needs no later
 * one. */
int replay_window_lock(Call *call)
{
    if (next_event(call)->kind != EVENT_TICKET)
        return replay_window_state(call);
    Access access = shim_epoch_access(call);
    await_tickets(call, &access);
    int result = shim_epoch_run(call, &access);
    pass_tickets(call, &access);
    if (result == MPI_SUCCESS)
        shim_epoch_update(call, access.window);
    return result;
}

static int run_at_once(Call *call, Access *access)
{
    await_tickets(call, access);
    shim_batch_run(access);
    int result = shim_epoch_run(call, access);
    pass_tickets(call, access);
    if (replayer.verify && result == MPI_SUCCESS && !access->is_incomplete)
        shim_result_fetched(call);
    return result;
}

/* The record says which way the operation went. In format 1, none waits in a batch. */
int replay_atomic(Call *call)
{
    const Event *head = next_event(call);
    Access access = shim_epoch_access(call);
    if (head->kind == EVENT_TICKET)
        return run_at_once(call, &access);
    if (head->comm == COMM_ID_NONE)
        return replay_plain(call);
    expect_order(call, &access);
    Event event = shim_batch_event(call, &access);
    replay_expect(call, &event);
    if (!shim_batch_accepts(call, &access))
        replay_diverge(&event, "Its data has another size or datatype than it had.");
    replay_log_consume();
    return shim_batch_add(call, &access);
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
