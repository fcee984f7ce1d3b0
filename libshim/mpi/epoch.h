/* Follows a window's epochs, and so tells which one-sided calls need a ticket and how to run them.
 *
 * A call that is not valid where it stands needs none: it goes to MPI, which complains.
 */
#ifndef LIBSHIM_MPI_EPOCH_H
#define LIBSHIM_MPI_EPOCH_H

#include "libshim/mpi/window.h"

typedef enum {
    ORDER_NEEDLESS,   /* nothing can race with the call */
    ORDER_IMPOSSIBLE, /* the window lacks the ticket window or the alias that it would take */
    ORDER_DIRECT,
    ORDER_BY_ALIAS,
} Order;

/* A call of SHAPE_ATOMIC or SHAPE_WIN_LOCK, or a batch of operations. */
typedef struct {
    Order order;
    Window *window;
    int first, last;    /* its targets */
    bool is_incomplete; /* the alias has refused an operation, which therefore runs unordered */
} Access;

Access shim_epoch_access(Call *call);

/* The EVENT_TICKET for one of its targets. That of a batch comes before the events of the call that
 * runs it. */
Event shim_epoch_ticket(const Call *call, const Access *access, int target);

/* Surrounds all that an ordered call waits for, with 1 and -1. */
void shim_epoch_call_targets(const Call *call, const Access *access, int change);

/* The target must have exposed its window before a ticket is drawn. */
bool shim_epoch_is_exposed(const Access *access);
void shim_epoch_await_exposure(const Access *access, Pause pause);

/* The program's window, or its alias. */
MPI_Win shim_epoch_window(const Access *access);

/* The first hands a call to MPI. The second waits until all such have had their effect at the
 * targets: an operation is complete, or a lock is granted. Call both without the lock. */
int shim_epoch_issue(Call *call, Access *access);
int shim_epoch_flush(const Access *access);

/* Both, for the call that the program is making. */
int shim_epoch_run(Call *call, Access *access);

/* Takes note of a successful call of SHAPE_WIN_LOCK or SHAPE_WIN_STATE. `window` is what
 * shim_window_of gave before the call. */
void shim_epoch_update(Call *call, Window *window);

#endif
