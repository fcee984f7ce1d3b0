#include "libshim/mpi/window.h"

#include <stdlib.h>

#include "libbase/map.h"

/* An MPI has room for only so many windows, and most of it must be left to the program. */
enum { MOST_FOR_AN_ALIAS = 128, MOST_FOR_TICKETS = 256 };

Window *shim_window_of(Call *call)
{
    const Word *argument = shim_call_arg(call, 'w');
    if (argument)
        return base_map_get(&shim_mpi.windows.by_handle, WORD(HANDLE(MPI_Win, *argument)), 0);
    const MPI_Win *handle = shim_pointer(*shim_call_arg(call, 'W'));
    return handle ? base_map_get(&shim_mpi.windows.by_handle, WORD(*handle), 0) : NULL;
}

static void *attribute(const Window *window, int key)
{
    void *value = NULL;
    int found;
    REAL(MPI_Win_get_attr)(window->handle, key, &value, &found);
    return value;
}

static int create_alias(Window *window, MPI_Comm comm)
{
    if (*(int *)attribute(window, MPI_WIN_CREATE_FLAVOR) == MPI_WIN_FLAVOR_DYNAMIC)
        return REAL(MPI_Win_create_dynamic)(MPI_INFO_NULL, comm, &window->alias);
    return REAL(MPI_Win_create)(
        attribute(window, MPI_WIN_BASE), *(MPI_Aint *)attribute(window, MPI_WIN_SIZE),
        *(int *)attribute(window, MPI_WIN_DISP_UNIT), MPI_INFO_NULL, comm, &window->alias);
}

static void add_alias(Window *window, MPI_Comm comm)
{
    int place = shim_tickets_take_place(window->tickets);
    if (place < 0)
        return;
    shim_unlock();
    bool made = create_alias(window, comm) == MPI_SUCCESS;
    if (made) {
        REAL(MPI_Win_set_errhandler)(window->alias, MPI_ERRORS_RETURN);
        REAL(MPI_Win_lock_all)(MPI_MODE_NOCHECK, window->alias);
    }
    shim_lock();
    shim_mpi.windows.own += made;
    if (made)
        window->place = place;
    else
        shim_tickets_leave_place(window->tickets, place);
}

/* Threads may free windows in another order on each rank, and so cannot share a ticket window. In
 * the separate memory model, an alias would have a copy of the memory to itself. */
static void add_own_windows(Window *window, MPI_Comm comm)
{
    enum { NAME, OWN, PRIVATE, SEPARATE, FACTS };
    int64_t facts[FACTS] = {
        [NAME] = shim_mpi.windows.made++ * shim_mpi.world.size + shim_mpi.world.rank,
        [OWN] = shim_mpi.windows.own,
        [PRIVATE] = shim.threaded,
        [SEPARATE] = *(int *)attribute(window, MPI_WIN_MODEL) != MPI_WIN_UNIFIED};
    shim_unlock();
    REAL(MPI_Allreduce)(MPI_IN_PLACE, facts, FACTS, MPI_INT64_T, MPI_MAX, comm);
    shim_lock();
    window->name = facts[NAME];

    TicketWindow *tickets =
        facts[PRIVATE] ? NULL
                       : base_map_get(&shim_mpi.windows.ticket_windows, (Word)window->comm, 0);
    if (!tickets && facts[OWN] < MOST_FOR_TICKETS)
        tickets = shim_tickets_open(comm, window->size);
    if (!tickets)
        return;
    window->tickets = tickets;
    shim_mpi.windows.own += tickets->users++ == 0;
    if (!facts[PRIVATE])
        base_map_put(&shim_mpi.windows.ticket_windows, (Word)window->comm, 0)->pointer = tickets;
    if (facts[OWN] < MOST_FOR_AN_ALIAS && !facts[SEPARATE])
        add_alias(window, comm);
    shim_unlock();
    REAL(MPI_Barrier)(comm);
    shim_lock();
}

void shim_window_adopt(Call *call)
{
    MPI_Comm comm = HANDLE(MPI_Comm, *shim_call_arg(call, 'c'));
    int size;
    REAL(MPI_Comm_size)(comm, &size);
    if (size == 1 && !shim.threaded)
        return;
    Window *window = base_alloc(1, sizeof *window + (size_t)size * sizeof(Target));
    window->handle = *(MPI_Win *)shim_pointer(*shim_call_arg(call, 'W'));
    window->comm = shim_comm(comm);
    window->comm->references++;
    window->size = size;
    window->place = -1;
    REAL(MPI_Comm_rank)(comm, &window->rank);

    /* A process outside the job would not join in. */
    if (window->comm->number != COMM_ID_NONE && !window->comm->has_outsiders)
        add_own_windows(window, comm);
    base_map_put(&shim_mpi.windows.by_handle, WORD(window->handle), 0)->pointer = window;

    /* A window that MPI has refused to mpirr is no error of the program's. */
    shim_thread.raised.pending = false;
}

int shim_window_map(Call *call)
{
    return shim_forward(call);
}

void shim_window_drop(Window *window)
{
    /* Another thread may have been given the handle already. */
    if (base_map_get(&shim_mpi.windows.by_handle, WORD(window->handle), 0) == window)
        base_map_remove(&shim_mpi.windows.by_handle, WORD(window->handle), 0);
    TicketWindow *tickets = window->tickets;
    if (window->place >= 0) {
        shim_unlock();
        REAL(MPI_Win_unlock_all)(window->alias);
        REAL(MPI_Win_free)(&window->alias);
        shim_lock();
        shim_tickets_leave_place(tickets, window->place);
        shim_mpi.windows.own--;
    }
    if (tickets && --tickets->users == 0) {
        if (base_map_get(&shim_mpi.windows.ticket_windows, (Word)window->comm, 0) == tickets)
            base_map_remove(&shim_mpi.windows.ticket_windows, (Word)window->comm, 0);
        shim_tickets_close(tickets);
        shim_mpi.windows.own--;
    }
    for (int rank = 0; rank < window->size; rank++)
        free(window->targets[rank].batch);
    shim_comm_release(window->comm);
    free(window);
}

static int copy_nothing(MPI_Comm comm, int key, void *state, void *in, void *out, int *copied)
{
    (void)comm, (void)key, (void)state, (void)in, (void)out;
    *copied = false;
    return MPI_SUCCESS;
}

static Window *first_by_name(void)
{
    Window *first = NULL;
    for (size_t i = 0; i < shim_mpi.windows.by_handle.capacity; i++) {
        Window *window = shim_mpi.windows.by_handle.entries[i].pointer;
        if (window && (!first || window->name < first->name))
            first = window;
    }
    return first; /* NOLINT(clang-analyzer-unix.Malloc): a dropped window has left the map */
}

/* Freeing waits for the other ranks, so all take the windows in one order. */
static int drop_leftovers(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    shim_lock();
    for (Window *window; (window = first_by_name());)
        shim_window_drop(window);
    shim_unlock();
    return MPI_SUCCESS;
}

/* The attributes of MPI_COMM_SELF are deleted from the last to the first. */
void shim_window_open(void)
{
    int key;
    REAL(MPI_Comm_create_keyval)(copy_nothing, drop_leftovers, &key, NULL);
    REAL(MPI_Comm_set_attr)(MPI_COMM_SELF, key, NULL);
}
