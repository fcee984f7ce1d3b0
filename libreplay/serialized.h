/* Under MPI_THREAD_SERIALIZED, the program's own locks decide which thread makes each call.
 *
 * Nothing is forced there, since it often does not matter: any thread may run an `omp single`. But
 * where it does, another thread gets the message, and so a difference draws a remark.
 */
#ifndef LIBREPLAY_SERIALIZED_H
#define LIBREPLAY_SERIALIZED_H

/* Holds this thread against the one that made the current call in the record. */
void replay_serialized_check(void);

#endif
