/* How threads wait for the locks of Python 3.13 and later (python_locks.h).
 *
 * A thread that finds such a lock taken *parks* on a semaphore of its own.
 *
 * - Whether a new thread parks depends on timing, so parking and waking are no steps. A wait with
 *   a deadline is one, for its outcome.
 * - A thread that ends, or has timed out, touches locks after it has dropped the GIL. It *lingers*:
 *   the next holder waits until it is done.
 */
#ifndef LIBSHIM_OS_PYTHON_PARKING_H
#define LIBSHIM_OS_PYTHON_PARKING_H

#include "libshim/os/hooks.h"

void shim_python_watch_parking(void);

bool shim_python_parks_on(Word semaphore);

/* For sem_wait on such a semaphore. */
Word shim_python_park(Hook *hook);

/* After a wait on one has failed. */
void shim_python_give_up_parking(void);

/* For gil.c: this thread drops the GIL, begins to wait for it, or has got it. */
void shim_python_note_drop(void);
void shim_python_stop_lingering(void);
void shim_python_await_lingerer(void);

#endif
