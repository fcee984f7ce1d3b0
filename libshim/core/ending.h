/* Notices how the rank ends, and puts that in shim.status->ending before anything else happens.
 *
 * The first cause stands: a crash whose handler then calls exit is a crash.
 */
#ifndef LIBSHIM_CORE_ENDING_H
#define LIBSHIM_CORE_ENDING_H

#include <stdbool.h>

#include "libformat/status.h"

/* This process is the rank from now on, and its forked children are not. */
void shim_ending_watch(void);

/* Until MPI_Init, a failure of this process goes to `report`. NULL takes that back. */
void shim_ending_watch_early(void (*report)(void));

/* Whether this very process is watched, in either way. */
bool shim_ending_is_watched(void);

/* Passes the stored ending on, as to Backend.ending. */
void shim_ending_tell(bool certain);

/* Stores the ending without telling the side; false if there is one already. `signal_frame` is as
 * for shim_backtrace_take, and `certain` as for the backend's `ending`. */
bool shim_ending_store(EndingKind kind, int code, const char *text, const void *signal_frame,
                       bool certain);

/* For an ending that is not a signal or exit. `text` may be NULL. */
void shim_ending_note(EndingKind kind, int code, const char *text);

/* For an uncaught Python exception. `text` is its type and message, and `frames` is as for
 * shim_python_visit_text. */
void shim_ending_note_exception(const char *text, const char *frames);

/* The process is about to end with this status, and without its exit handlers. */
void shim_ending_note_abrupt_exit(int status);

/* For when MPI's abort comes back, as MPICH 5's does once it has told the launcher. How far the
 * rank got before it was killed would be a matter of chance, so it goes no further. */
_Noreturn void shim_ending_await(void);

/* What the last exit handler of a rank calls. The first, which libshim/output supplies, flushes
 * what exit would flush next. The second is the side's, and comes once the ending has been noted.
 */
void shim_output_finish(void);
void shim_side_output_exit(int code);

#endif
