/* The locks of Python 3.13 and later, which libc does not see.
 *
 * Such a lock is an atomic byte. A thread that finds it taken *parks* on a semaphore of its own.
 * Nearly all of that happens under the GIL, and then repeats if the GIL changes hands at the same
 * places (gil.h). The rest is dealt with here and there:
 *
 * - Each method of a lock ends in a step, so that a replay can find the place.
 * - Whether a new thread parks depends on timing, so parking and waking are no steps. A wait with
 *   a deadline is one, for its outcome.
 * - A thread that ends, or has timed out, touches such bytes after it has dropped the GIL. It
 *   *lingers*: the next holder waits until it is done.
 */
#ifndef LIBSHIM_OS_PYTHON_LOCKS_H
#define LIBSHIM_OS_PYTHON_LOCKS_H

#include "libshim/os/hooks.h"

/* Just before the program runs. */
void shim_python_watch_locks(void);

/* Once `queue` is being imported. In any version, a SimpleQueue seldom takes a lock. */
void shim_python_watch_queues(void);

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
