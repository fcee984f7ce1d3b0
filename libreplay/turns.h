/* Under MPI_THREAD_SERIALIZED, the program's own locks decide which thread makes each call.
 *
 * Nothing is forced there, since it often does not matter: any thread may run an `omp single`. But
 * where it does, another thread gets the message, and so a difference draws a remark.
 */
#ifndef LIBREPLAY_TURNS_H
#define LIBREPLAY_TURNS_H

/* Holds this thread against the one that made the current call in the record. */
void replay_turns_check(void);

#endif
