/* Notices how the rank ends, and puts that in shim.status->ending before anything else happens.
 *
 * The first cause stands: a crash whose handler then calls exit is a crash.
 */
#ifndef LIBSHIM_CORE_ENDING_H
#define LIBSHIM_CORE_ENDING_H

#include "libformat/status.h"

/* Call after MPI has installed its signal handlers. Ours run first, then those. */
void shim_ending_watch(void);

/* For a new thread of the program's, so that an overflow of its stack is noticed too. */
void shim_ending_watch_thread(void);

/* For an ending that is not a signal or exit. `text` may be NULL. */
void shim_ending_note(EndingKind kind, int code, const char *text);

/* For when MPI's abort comes back, as MPICH 5's does once it has told the launcher. How far the
 * rank got before it was killed would be a matter of chance, so it goes no further. */
_Noreturn void shim_ending_await(void);

#endif
