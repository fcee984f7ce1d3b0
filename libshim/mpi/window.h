/* The program's windows, and the two that mpirr makes beside each.
 *
 * The ticket window (tickets.h) orders the calls; without threads, all windows of a communicator
 * have the same one. The alias covers the same memory as the program's window. An operation must be
 * over before its ticket is passed on, and in a fence or start epoch it cannot be flushed, so there
 * it goes through the alias.
 *
 * All ranks of a window agree on whether it has a ticket window and an alias.
 */
#ifndef LIBSHIM_MPI_WINDOW_H
#define LIBSHIM_MPI_WINDOW_H

#include "libshim/mpi/comm.h"
#include "libshim/mpi/tickets.h"

/* What this rank may do to another's memory. */
typedef struct {
    uint32_t started; /* the latest epoch whose MPI_Win_start named it */
    uint32_t exposed; /* the latest epoch for which it is known to have exposed its window */
    uint8_t starts;   /* how often MPI_Win_start has named it */
    bool locked, exclusive;
    bool is_running; /* a thread has taken its batch, and has yet to complete that */
    Batch *batch;    /* or NULL: see batch.h */
} Target;

typedef struct {
    MPI_Win handle;
    Comm *comm;
    int rank, size;
    int64_t name;          /* the same on all its ranks, and no other window's */
    TicketWindow *tickets; /* or NULL */
    int place;             /* of its marks in the ticket window, or -1 if it has no alias */
    MPI_Win alias;

    uint32_t epoch; /* counts fences and starts */
    uint8_t fences;
    bool fenced, started, locked_all;
    int locks;
    int batches; /* waiting or running */
    Target targets[];
} Window;

/* After MPI_Init. Sees to it that MPI_Finalize frees the ticket windows and aliases of windows that
 * the program never frees, once the program's own callbacks have run: MPICH aborts over them. */
void shim_window_open(void);

/* The window in a call's arguments. NULL if it is invalid, or this thread is its only user. */
Window *shim_window_of(Call *call);

/* Starts tracking the window that a successful call has made. Collective. */
void shim_window_adopt(Call *call);

/* The handler of SHAPE_WIN_MAP in a replay. */
int shim_window_map(Call *call);

/* After the program has freed the window. Collective. */
void shim_window_drop(Window *window);

#endif
