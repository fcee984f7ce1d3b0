/* Keeps an MPI_Comm_idup from holding up other threads' communicators on Open MPI.
 *
 * Unlike a blocking call (arrival.h), it cannot wait outside MPI for its members. But a
 * communicator from an older parent goes first, and once that is made, any other may be next. So a
 * rank that stands still makes one now and then. All of this is under the rank's lock.
 */
#ifndef LIBREPLAY_MPI_NUDGE_H
#define LIBREPLAY_MPI_NUDGE_H

/* Before the program makes any communicator. */
void replay_nudge_open(void);

/* The program is starting a nonblocking call that makes one. */
void replay_nudge_arm(void);

/* On each round of a wait. */
void replay_nudge(void);

/* Before MPI_Finalize. */
void replay_nudge_close(void);

#endif
