/* How a debugger gets hold of a rank, and where it catches the stops that concern the record.
 *
 * A rank that MPIRR_DEBUG lists waits for a debugger before the program's own code runs; or, if it
 * cannot be recognised that early, at the end of MPI_Init.
 */
#ifndef LIBREPLAY_STOP_H
#define LIBREPLAY_STOP_H

#include "libcontrol/board.h"

/* Lets a debugger attach at any time. The rank must have its slot. */
void replay_stop_admit_debugger(void);

void replay_stop_await_debugger(void);

/* Waits for a debugger if this rank is to, and has not yet. */
void replay_stop_at_gate(int rank);

/* Stops in the debugger, if there is one. */
void replay_stop_here(StopReason reason);

/* The same if `now` has reached one of the board's stops, which is then cleared. */
void replay_stop_if_due(uint64_t *stop, uint64_t now);

#endif
