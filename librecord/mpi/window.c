/* One-sided calls: the order in which they take effect at each target.
 *
 * A ticket is logged once it is being served, and before it is passed on. So if a rank is killed
 * with a ticket that is not in its record, no later ticket of that target is in any record.
 */
#include "librecord/mpi/matches.h"
#include "libshim/mpi/batch.h"
#include "libshim/mpi/plain.h"
#include "libshim/mpi/progress.h"

enum { TRIES_PER_YIELD = 16 };

/* The ticket's holder may need this rank as its target, or this rank's processor. A target gets
 * through only a few of the holder's operations in each try. */
static void yield_with_progress(uint64_t tries)
{
    shim_progress();
    if (shim.threaded || tries % TRIES_PER_YIELD == 0)
        shim_thread_yield();
}

int record_window_create(Call *call)
{
    if (format_call_info(call->id)->shape == SHAPE_WIN_SHARE)
        record_log_warning(call->id);
    int result = record_plain(call);
    if (result == MPI_SUCCESS)
        shim_window_adopt(call);
    return result;
}

/* From MPI 4.1 on, any window may turn out to be shared. One that was made so has drawn a warning.
 */
int record_window_map(Call *call)
{
    int result = shim_window_map(call);
    const Window *window = result == MPI_SUCCESS ? shim_window_of(call) : NULL;
    if (!window || window->rank == (int)call->args[1] || !*(MPI_Aint *)shim_pointer(call->args[2]))
        return result;
    int *flavor;
    REAL(MPI_Win_get_attr)(window->handle, MPI_WIN_CREATE_FLAVOR, &flavor, &(int){0});
    if (*flavor != MPI_WIN_FLAVOR_SHARED)
        record_log_warning(call->id);
    return result;
}

static void draw_tickets(const Call *call, const Access *access)
{
    for (int target = access->first; target <= access->last; target++) {
        Event event = shim_epoch_ticket(call, access, target);
        shim_need(shim_plain_need(&event));
        shim_epoch_await_exposure(access, yield_with_progress);
        record_log_value(event,
                         shim_tickets_draw(access->window->tickets, target, yield_with_progress));
    }
}

static void pass_tickets(const Access *access)
{
    for (int target = access->first; target <= access->last; target++)
        shim_tickets_pass(access->window->tickets, target);
}

static void run_batch(const Call *call, Access *access)
{
    record_matches_poll();
    shim_epoch_call_targets(call, access, 1);
    draw_tickets(call, access);
    shim_batch_run(access);
    pass_tickets(access);
    shim_epoch_call_targets(call, access, -1);
    if (access->is_incomplete)
        record_log_warning(CALL_MPI_Accumulate);
    shim_activity()->need_count = 0;
}

void record_window_run_batches(Call *call)
{
    for (Access access = {0}; shim_batch_next_due(call, &access);)
        run_batch(call, &access);
}

void record_window_run_overdue_batches(void)
{
    Call call = {.id = BATCH_OUTSIDE};
    for (Access access = {0};
         shim_batch_next_due(&call, &access) && shim_batch_is_overdue(&access);)
        run_batch(&call, &access);
}

int record_window_flush(Call *call)
{
    Window *window = shim_window_of(call);
    return shim_batch_result(window, record_plain(call));
}

int record_window_state(Call *call)
{
    Window *window = shim_window_of(call);
    int result = record_plain(call);
    int outcome = shim_batch_result(window, result);
    if (result == MPI_SUCCESS)
        shim_epoch_update(call, window);
    return outcome;
}

/* The lock comes first: whoever holds it now may need a ticket before it lets go. */
int record_window_lock(Call *call)
{
    Access access = shim_epoch_access(call);
    if (access.order == ORDER_IMPOSSIBLE)
        record_log_warning(call->id);
    if (access.order < ORDER_DIRECT)
        return record_window_state(call);
    record_matches_poll();
    shim_epoch_call_targets(call, &access, 1);
    int result = shim_epoch_run(call, &access);
    if (result == MPI_SUCCESS) {
        draw_tickets(call, &access);
        pass_tickets(&access);
    }
    shim_epoch_call_targets(call, &access, -1);
    if (result != MPI_SUCCESS)
        return record_refusal(call, result);
    shim_epoch_update(call, access.window);
    return result;
}

static int run_at_once(Call *call, Access *access)
{
    shim_epoch_call_targets(call, access, 1);
    draw_tickets(call, access);
    shim_batch_run(access);
    int result = shim_epoch_run(call, access);
    pass_tickets(access);
    shim_epoch_call_targets(call, access, -1);
    if (access->is_incomplete)
        record_log_warning(call->id);
    else if (recorder.verify && result == MPI_SUCCESS)
        shim_result_fetched(call);
    return result;
}

int record_atomic(Call *call)
{
    Access access = shim_epoch_access(call);
    if (access.order < ORDER_DIRECT)
        return access.order == ORDER_NEEDLESS ? record_plain(call) : record_unreproduced(call);
    record_matches_poll();
    if (!shim_batch_accepts(call, &access))
        return run_at_once(call, &access);
    record_log(shim_batch_event(call, &access));
    return shim_batch_add(call, &access);
}

int record_window_test(Call *call)
{
    int result = shim_forward_short(call);
    if (result != MPI_SUCCESS)
        return record_refusal(call, result);
    Event event = {.kind = EVENT_COMPLETE, .call = call->id};
    if (*(int *)shim_pointer(call->args[1])) {
        record_log_outcome(event, true);
    } else {
        shim_need((Need){.kind = NEED_OTHER, .call = call->id, .peer = WILDCARD});
        record_log_miss(call, &event);
    }
    return result;
}
