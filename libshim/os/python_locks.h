/* The locks of Python 3.13 and later, which libc does not see.
 *
 * Such a lock is an atomic byte, which is nearly always touched under the GIL. That repeats if the
 * GIL changes hands at the same places (gil.h). So each method of a lock ends in a step, by which a
 * replay can find the place. python_parking.h deals with the rest.
 */
#ifndef LIBSHIM_OS_PYTHON_LOCKS_H
#define LIBSHIM_OS_PYTHON_LOCKS_H

/* Just before the program runs. */
void shim_python_watch_locks(void);

/* Once `queue` is being imported. In any version, a SimpleQueue seldom takes a lock. */
void shim_python_watch_queues(void);

#endif
