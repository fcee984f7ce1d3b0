/* A window of mpirr's own that orders the one-sided calls aimed at each rank.
 *
 * Each rank has a ticket counter in it. Tickets are served in the order in which they were drawn,
 * and the next is served only when the holder passes it on. A holder never waits for another
 * rank's ticket, except that MPI_Win_lock_all takes them in rising order of rank.
 *
 * If all ranks share a host, the counters are in shared memory, and a ticket takes no traffic and
 * no answer from the target.
 *
 * Each rank also has marks in it, which count the epochs in which it has exposed a window.
 *
 * Every function that talks to another rank lets go of the lock of thread.h meanwhile.
 */
#ifndef LIBSHIM_MPI_TICKETS_H
#define LIBSHIM_MPI_TICKETS_H

#include <stdatomic.h>

#include "libshim/mpi/state.h"

/* One round of waiting, which must make progress. `tries` counts them from 1. */
typedef void (*Pause)(uint64_t tries);

enum { TICKET_WINDOW_PLACES = 64 };

enum { TICKET_CACHE_LINE = 64 };

/* What the ranks of one host share about each of them. */
typedef struct {
    _Atomic uint64_t counter;
    _Atomic int callers; /* how many others are waiting for its answer */
    uint8_t padding[TICKET_CACHE_LINE - sizeof(uint64_t) - sizeof(int)];
} SharedTarget;

struct TicketWindow {
    TicketWindow *next;
    MPI_Win handle;
    uint8_t *memory;
    int rank, size;
    int users;           /* windows of the program */
    uint64_t places;     /* a bit for each row of marks that is in use */
    uint32_t *following; /* by rank: the ticket after this rank's latest there */

    SharedTarget *shared; /* by rank; NULL unless all share a host */
    MPI_Win shared_window;
};

/* Collective, as is closing. NULL if MPI refuses. The ranks must meet once more before any uses it.
 */
TicketWindow *shim_tickets_open(MPI_Comm comm, int size);
void shim_tickets_close(TicketWindow *tickets);

/* Adds `change` to the callers of these targets: 1 before an ordered call, and -1 after it. A
 * target that waits outside MPI makes progress only while it has some (core/help.h), so that a
 * program which lacks progress by itself still does. */
void shim_tickets_call(TicketWindow *tickets, int first, int last, int change);

/* Draws a ticket at `target` and waits until it is served. Returns the number of tickets that other
 * ranks have drawn there since this rank's last. */
uint32_t shim_tickets_draw(TicketWindow *tickets, int target, Pause pause);

/* Waits until so many tickets of other ranks have been served. */
void shim_tickets_await(TicketWindow *tickets, int target, uint32_t others, Pause pause);

/* Whether that would return at once. */
bool shim_tickets_is_served(TicketWindow *tickets, int target, uint32_t others);

void shim_tickets_pass(TicketWindow *tickets, int target);

/* Takes a row of `size` + 1 marks, all zero. Returns its place, or -1 if none is free. */
int shim_tickets_take_place(TicketWindow *tickets);
void shim_tickets_leave_place(TicketWindow *tickets, int place);

/* Adds 1 to one of this rank's marks, with no traffic, and returns it. */
uint8_t shim_tickets_mark(TicketWindow *tickets, int place, int mark);

uint8_t shim_tickets_read_mark(const TicketWindow *tickets, int target, int place, int mark);

#endif
