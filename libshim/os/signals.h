/* Notices the signals that end a rank, without the program being able to tell.
 *
 * A crash must be in the record before the process dies of it. So mpirr's handler goes in front of
 * whichever is there, notes the ending (core/ending.h), and then does what the other would have.
 */
#ifndef LIBSHIM_OS_SIGNALS_H
#define LIBSHIM_OS_SIGNALS_H

/* Call after MPI has installed its signal handlers, and after shim_ending_watch. */
void shim_signals_watch(void);

/* For a new thread of the program's, so that an overflow of its stack is noticed too. */
void shim_signals_watch_thread(void);

/* shim_ending_watch_early, with crashes; and its end, which leaves MPI the handlers it expects. */
void shim_signals_watch_early(void (*report)(void));
void shim_signals_unwatch_early(void);

#endif
