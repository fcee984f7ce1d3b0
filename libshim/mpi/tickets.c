#include "libshim/mpi/tickets.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "libshim/core/dispatch.h"
#include "libshim/core/help.h"
#include "libshim/mpi/progress.h"

/* The counter is one word, so that a single operation draws a ticket and sees which is served: the
 * next ticket is its upper half, and the one being served its lower half. */
static const uint64_t ONE_TICKET = (uint64_t)1 << 32;

enum { HELP_ROUNDS = 64 };

static MPI_Aint mark_offset(const TicketWindow *tickets, int place, int mark)
{
    return TICKET_CACHE_LINE + (MPI_Aint)place * (tickets->size + 1) + mark;
}

static void share_targets(TicketWindow *tickets, MPI_Comm comm)
{
    MPI_Comm host;
    int host_size = 0;
    if (REAL(MPI_Comm_split_type)(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host) !=
        MPI_SUCCESS)
        return;
    REAL(MPI_Comm_size)(host, &host_size);
    REAL(MPI_Comm_free)(&host);
    MPI_Aint bytes = tickets->rank == 0 ? tickets->size * (MPI_Aint)sizeof(SharedTarget) : 0;
    void *memory;
    if (host_size != tickets->size ||
        REAL(MPI_Win_allocate_shared)(bytes, 1, MPI_INFO_NULL, comm, &memory,
                                      &tickets->shared_window) != MPI_SUCCESS)
        return;
    if (bytes)
        memset(memory, 0, (size_t)bytes);
    REAL_WORDS(MPI_Win_shared_query, WORD(tickets->shared_window), 0, (Word)&bytes,
               (Word) & (int){0}, (Word)&memory);
    tickets->shared = memory;
}

void shim_tickets_call(TicketWindow *tickets, int first, int last, int change)
{
    for (int target = first; tickets->shared && target <= last; target++)
        tickets->shared[target].callers += change;
}

/* A caller on another host cannot be seen, so there is always one round for it. */
static void answer_callers(void *was_needed)
{
    size_t waiting = shim_mpi.batches.size;
    if (waiting)
        shim.backend->run_overdue_batches();
    *(bool *)was_needed = shim_mpi.batches.size < waiting;
    for (int round = 0; round < HELP_ROUNDS && shim_mpi.world.users > 0; round++) {
        const TicketWindow *tickets = shim_mpi.windows.tickets;
        while (tickets && (tickets->shared ? !tickets->shared[tickets->rank].callers : round > 0))
            tickets = tickets->next;
        if (!tickets)
            return;
        *(bool *)was_needed |= tickets->shared != NULL;
        shim_progress();
    }
}

TicketWindow *shim_tickets_open(MPI_Comm comm, int size)
{
    TicketWindow *tickets = base_alloc(1, sizeof *tickets);
    tickets->size = size;
    REAL(MPI_Comm_rank)(comm, &tickets->rank);
    shim_unlock();
    int result = REAL(MPI_Win_allocate)(mark_offset(tickets, TICKET_WINDOW_PLACES, 0), 1,
                                        MPI_INFO_NULL, comm, &tickets->memory, &tickets->handle);
    if (result == MPI_SUCCESS) {
        REAL(MPI_Win_lock_all)(MPI_MODE_NOCHECK, tickets->handle);
        memset(tickets->memory, 0, TICKET_CACHE_LINE);
        REAL(MPI_Win_sync)(tickets->handle);
        share_targets(tickets, comm);
    }
    shim_lock();
    if (result != MPI_SUCCESS) {
        free(tickets);
        return NULL;
    }
    tickets->following = base_alloc((size_t)size, sizeof *tickets->following);
    tickets->next = shim_mpi.windows.tickets;
    shim_mpi.windows.tickets = tickets;
    if (shim_help_make_gate())
        shim_dispatch_enable(true);
    shim_help_offer(answer_callers);
    return tickets;
}

void shim_tickets_close(TicketWindow *tickets)
{
    TicketWindow **link = &shim_mpi.windows.tickets;
    while (*link != tickets)
        link = &(*link)->next;
    *link = tickets->next;
    if (!shim_mpi.windows.tickets)
        shim_help_offer(NULL);
    shim_unlock();
    if (tickets->shared)
        REAL(MPI_Win_free)(&tickets->shared_window);
    REAL(MPI_Win_unlock_all)(tickets->handle);
    REAL(MPI_Win_free)(&tickets->handle);
    shim_lock();
    free(tickets->following);
    free(tickets);
}

/* Returns what the counter was. */
static uint64_t add(const TicketWindow *tickets, int target, uint64_t amount)
{
    if (tickets->shared) {
        _Atomic uint64_t *shared = &tickets->shared[target].counter;
        return amount ? atomic_fetch_add(shared, amount) : *shared;
    }
    uint64_t counter = 0;
    shim_unlock();
    REAL(MPI_Fetch_and_op)(&amount, &counter, MPI_UINT64_T, target, 0, MPI_SUM, tickets->handle);
    REAL(MPI_Win_flush)(target, tickets->handle);
    shim_lock();
    return counter;
}

/* The holder may be waiting for the target, in a call that would not have held this rank up. */
static void await_ticket(TicketWindow *tickets, int target, uint32_t ticket, Pause pause)
{
    shim_tickets_call(tickets, target, target, 1);
    for (uint64_t tries = 1; (uint32_t)add(tickets, target, 0) != ticket; tries++)
        pause(tries);
    shim_tickets_call(tickets, target, target, -1);
}

uint32_t shim_tickets_draw(TicketWindow *tickets, int target, Pause pause)
{
    uint64_t counter = add(tickets, target, ONE_TICKET);
    uint32_t ticket = (uint32_t)(counter / ONE_TICKET);
    if ((uint32_t)counter != ticket)
        await_ticket(tickets, target, ticket, pause);
    uint32_t others = ticket - tickets->following[target];
    tickets->following[target] = ticket + 1;
    return others;
}

/* If no other rank has drawn one since, the ticket after this rank's last is being served already.
 */
void shim_tickets_await(TicketWindow *tickets, int target, uint32_t others, Pause pause)
{
    uint32_t ticket = tickets->following[target] + others;
    if (others)
        await_ticket(tickets, target, ticket, pause);
    tickets->following[target] = ticket + 1;
}

bool shim_tickets_is_served(TicketWindow *tickets, int target, uint32_t others)
{
    return !others || (uint32_t)add(tickets, target, 0) == tickets->following[target] + others;
}

/* When the lower half wraps around, it must not carry. */
void shim_tickets_pass(TicketWindow *tickets, int target)
{
    add(tickets, target, tickets->following[target] ? 1 : 1 - ONE_TICKET);
}

int shim_tickets_take_place(TicketWindow *tickets)
{
    if (tickets->places == UINT64_MAX)
        return -1;
    int place = __builtin_ctzll(~tickets->places);
    tickets->places |= (uint64_t)1 << place;
    memset(tickets->memory + mark_offset(tickets, place, 0), 0, (size_t)tickets->size + 1);
    REAL(MPI_Win_sync)(tickets->handle);
    return place;
}

void shim_tickets_leave_place(TicketWindow *tickets, int place)
{
    tickets->places &= ~((uint64_t)1 << place);
}

uint8_t shim_tickets_mark(TicketWindow *tickets, int place, int mark)
{
    _Atomic uint8_t *count =
        (_Atomic uint8_t *)(tickets->memory + mark_offset(tickets, place, mark));
    return ++*count;
}

uint8_t shim_tickets_read_mark(const TicketWindow *tickets, int target, int place, int mark)
{
    uint8_t count = 0;
    shim_unlock();
    REAL(MPI_Get)
    (&count, 1, MPI_BYTE, target, mark_offset(tickets, place, mark), 1, MPI_BYTE, tickets->handle);
    REAL(MPI_Win_flush)(target, tickets->handle);
    shim_lock();
    return count;
}
