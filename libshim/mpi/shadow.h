/* A window of mpirr's own that orders the one-sided calls aimed at each rank.
 *
 * Each rank has a ticket counter in it. Tickets are served in the order in which they were drawn,
 * and the next is served only when the holder passes its turn on. A holder never waits for another
 * rank's ticket, except that MPI_Win_lock_all takes them in rising order of rank.
 *
 * Each rank also has marks in it, which count the epochs in which it has exposed a window.
 *
 * Every function that talks to another rank lets go of the lock of thread.h meanwhile.
 */
#ifndef LIBSHIM_MPI_SHADOW_H
#define LIBSHIM_MPI_SHADOW_H

#include "libshim/mpi/abi.h"

/* One round of waiting, which must make progress. `tries` counts them from 1. */
typedef void (*Pause)(uint64_t tries);

enum { SHADOW_PLACES = 64 };

typedef struct {
    MPI_Win handle;
    uint8_t *memory;
    int size;
    int users;           /* windows of the program */
    uint64_t places;     /* a bit for each row of marks that is in use */
    uint32_t *following; /* by rank: the ticket after this rank's latest there */
} Shadow;

/* Collective, as is closing. NULL if MPI refuses. The ranks must meet once more before any uses it.
 */
Shadow *shim_shadow_open(MPI_Comm comm, int size);
void shim_shadow_close(Shadow *shadow);

/* Draws a ticket at `target` and waits for its turn. Returns the number of turns that other ranks
 * have had there since this rank's last. */
uint32_t shim_shadow_draw(Shadow *shadow, int target, Pause pause);

/* Waits for the turn that comes after so many. */
void shim_shadow_await(Shadow *shadow, int target, uint32_t others, Pause pause);

void shim_shadow_pass(Shadow *shadow, int target);

/* Takes a row of `size` + 1 marks, all zero. Returns its place, or -1 if none is free. */
int shim_shadow_take_place(Shadow *shadow);
void shim_shadow_leave_place(Shadow *shadow, int place);

/* Adds 1 to one of this rank's marks, with no traffic, and returns it. */
uint8_t shim_shadow_mark(Shadow *shadow, int place, int mark);

void shim_shadow_await_mark(const Shadow *shadow, int target, int place, int mark, uint8_t count,
                            Pause pause);

#endif
