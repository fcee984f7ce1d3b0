/* Runs the program's signal handlers where the record has them, and keeps the real signals away
 * (libshim/core/delivery.h). */
#ifndef LIBREPLAY_OS_SIGNALS_H
#define LIBREPLAY_OS_SIGNALS_H

/* The record has no more of the MPI call that this thread is in. Runs the handlers that interrupted
 * that call, one of which may be why. */
void replay_signals_end_call(void);

/* Call when the program exits, to remark on a signal that is left. */
void replay_signals_close(void);

#endif
