#include "libshim/mpi/epoch.h"

#include <stdlib.h>

#include "libshim/mpi/hint.h"
#include "libshim/mpi/plain.h"

/* With MPI_MODE_NOCHECK the program promises that no lock conflicts. */
static Order order_lock(const Call *call, const Window *window, int target)
{
    const Word *a = call->args;
    if (window->locked_all || window->started)
        return ORDER_NEEDLESS;
    if (call->id == CALL_MPI_Win_lock_all)
        return (int)a[0] || window->locks ? ORDER_NEEDLESS : ORDER_DIRECT;
    bool valid = (int)a[0] == MPI_LOCK_SHARED || (int)a[0] == MPI_LOCK_EXCLUSIVE;
    return (int)a[2] || !valid || window->targets[target].locked ? ORDER_NEEDLESS : ORDER_DIRECT;
}

/* The grant of an exclusive lock orders all that its holder does. */
static Order order_operation(const Window *window, const Target *target)
{
    if (target->exclusive && !shim.threaded)
        return ORDER_NEEDLESS;
    if (target->locked || window->locked_all)
        return ORDER_DIRECT;
    if (window->started ? target->started != window->epoch : !window->fenced)
        return ORDER_NEEDLESS;
    return window->place < 0 ? ORDER_IMPOSSIBLE : ORDER_BY_ALIAS;
}

Access shim_epoch_access(Call *call)
{
    Window *window = shim_window_of(call);
    const Word *rank = shim_call_arg(call, 'p');
    int first = rank ? (int)*rank : 0;
    if (!window || first < 0 || first >= window->size)
        return (Access){.order = ORDER_NEEDLESS};
    Order order = format_call_info(call->id)->shape == SHAPE_WIN_LOCK
                      ? order_lock(call, window, first)
                      : order_operation(window, &window->targets[first]);
    if (order != ORDER_NEEDLESS && !window->tickets)
        order = ORDER_IMPOSSIBLE;
    return (Access){order, window, first, .last = rank ? first : window->size - 1};
}

Event shim_epoch_ticket(const Call *call, const Access *access, int target)
{
    Shape shape = format_call_info(call->id)->shape;
    bool has_more = target < access->last || (shape != SHAPE_ATOMIC && shape != SHAPE_WIN_LOCK);
    return (Event){.kind = EVENT_TICKET,
                   .flags = FLAG_VALUE | (has_more ? FLAG_MORE : 0),
                   .call = call->id,
                   .comm = access->window->comm->number,
                   .peer = target};
}

/* A flush or an unlock waits for its target anyway, and must get no help that it would have lacked.
 */
void shim_epoch_call_targets(const Call *call, const Access *access, int change)
{
    if (access->order != ORDER_DIRECT || !(shim_binding->traits[call->id] & TRAIT_ENDS_READS) ||
        format_call_is_local_flush(call->id))
        shim_tickets_call(access->window->tickets, access->first, access->last, change);
}

/* Neither a fence nor MPI_Win_start need wait for the target. MPI would hold the operation back,
 * but not one that goes through the alias. A rank's last mark counts its fences, and the others its
 * posts to each rank. */
bool shim_epoch_is_exposed(const Access *access)
{
    Window *window = access->window;
    Target *target = &window->targets[access->first];
    if (access->order != ORDER_BY_ALIAS || target->exposed == window->epoch)
        return true;
    if (shim_tickets_read_mark(window->tickets, access->first, window->place,
                               window->started ? window->rank : window->size) !=
        (window->started ? target->starts : window->fences))
        return false;
    target->exposed = window->epoch;
    return true;
}

void shim_epoch_await_exposure(const Access *access, Pause pause)
{
    for (uint64_t tries = 1; !shim_epoch_is_exposed(access); tries++)
        pause(tries);
}

MPI_Win shim_epoch_window(const Access *access)
{
    return access->order == ORDER_DIRECT ? access->window->handle : access->window->alias;
}

/* What the alias refuses goes to the window itself, whose error handler is the program's. */
int shim_epoch_issue(Call *call, Access *access)
{
    if (access->order == ORDER_DIRECT)
        return shim_forward(call);
    Call changed = *call;
    *shim_call_arg(&changed, 'w') = WORD(access->window->alias);
    if (shim_forward(&changed) == MPI_SUCCESS)
        return MPI_SUCCESS;
    int result = shim_forward(call);
    access->is_incomplete |= result == MPI_SUCCESS;
    return result;
}

/* MPI may put off asking for a lock until it is flushed. */
int shim_epoch_flush(const Access *access)
{
    MPI_Win handle = shim_epoch_window(access);
    return access->first == access->last ? REAL(MPI_Win_flush)(access->first, handle)
                                         : REAL(MPI_Win_flush_all)(handle);
}

int shim_epoch_run(Call *call, Access *access)
{
    Event event = shim_epoch_ticket(call, access, access->first);
    event.peer = access->first == access->last ? access->first : WILDCARD;
    shim_need(shim_plain_need(&event));
    shim_unlock();
    int result = shim_epoch_issue(call, access);
    if (result == MPI_SUCCESS)
        result = shim_epoch_flush(access);
    shim_lock();
    if (result == MPI_SUCCESS && shim_binding->traits[call->id] & TRAIT_REQUEST) {
        MPI_Request handle = shim_plain_request(call);
        *shim_request_hint(handle) = (NeedHint){handle, shim_plain_need(&event)};
    }
    return result;
}

static void update_group(Window *window, MPI_Group group, bool starts)
{
    int count;
    MPI_Group all;
    REAL(MPI_Group_size)(group, &count);
    if (count == 0)
        return;
    int *ranks = base_alloc(2 * (size_t)count, sizeof *ranks);
    for (int i = 0; i < count; i++)
        ranks[count + i] = i;
    REAL(MPI_Win_get_group)(window->handle, &all);
    REAL(MPI_Group_translate_ranks)(group, count, ranks + count, all, ranks);
    REAL(MPI_Group_free)(&all);
    for (const int *rank = ranks; rank < ranks + count; rank++) {
        if (*rank == MPI_UNDEFINED)
            continue;
        if (starts) {
            window->targets[*rank].started = window->epoch;
            window->targets[*rank].starts++;
        } else if (window->place >= 0) {
            shim_tickets_mark(window->tickets, window->place, *rank);
        }
    }
    free(ranks);
}

static void update_lock(Window *window, int rank, bool locked, bool exclusive)
{
    if (rank < 0 || rank >= window->size)
        return;
    Target *target = &window->targets[rank];
    window->locks += locked - target->locked;
    target->locked = locked;
    target->exclusive = exclusive;
}

void shim_epoch_update(Call *call, Window *window)
{
    const Word *a = call->args;
    if (!window)
        return;
    switch (call->id) {
    case CALL_MPI_Win_fence:
        window->epoch++;
        window->fenced = !((int)a[0] & MPI_MODE_NOSUCCEED);
        if (window->place >= 0)
            window->fences = shim_tickets_mark(window->tickets, window->place, window->size);
        break;
    case CALL_MPI_Win_start:
        window->epoch++;
        window->started = true;
        window->fenced = false;
        update_group(window, HANDLE(MPI_Group, a[0]), true);
        break;
    case CALL_MPI_Win_post:
        update_group(window, HANDLE(MPI_Group, a[0]), false);
        break;
    case CALL_MPI_Win_complete:
        window->started = false;
        break;
    case CALL_MPI_Win_lock:
        update_lock(window, (int)a[1], true, (int)a[0] == MPI_LOCK_EXCLUSIVE);
        window->fenced = false;
        break;
    case CALL_MPI_Win_unlock:
        update_lock(window, (int)a[0], false, false);
        break;
    case CALL_MPI_Win_lock_all:
    case CALL_MPI_Win_unlock_all:
        window->locked_all = call->id == CALL_MPI_Win_lock_all;
        window->fenced = false;
        break;
    case CALL_MPI_Win_attach:
    case CALL_MPI_Win_detach:
        if (window->place >= 0)
            shim_invoke(shim_binding->real[call->id],
                        (Word[CALL_MAX_ARITY]){WORD(window->alias), a[1], a[2]});
        break;
    default:
        shim_window_drop(window);
    }
}
