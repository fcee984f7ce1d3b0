/* What a failing rank waits for before it dies.
 *
 * Its death makes the launcher kill the others. Just after MPI_Init, some may not have begun their
 * files. And a failure inside MPI may only be the effect of another rank's SIGKILL, which is
 * noticed later than the failure that it causes. Both functions are safe in a signal handler.
 */
#ifndef LIBRECORD_FAILURE_H
#define LIBRECORD_FAILURE_H

enum { FAILURE_NOTICING_A_DEATH = 250000000 }; /* nanoseconds */

/* This rank has begun its file. */
void record_failure_open(void);

/* Waits until all `size` ranks have begun their files, if this one did so only seconds ago. */
void record_failure_await_files(int size);

/* Stays alive until the time of an ending that was dated a moment later. A rank that has vanished
 * by that time was not killed because of this one, and so counts as the first. */
void record_failure_yield_to_cause(void);

#endif
