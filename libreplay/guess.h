/* Tells, before MPI_Init, which rank this process is going to be.
 *
 * The launcher's variables name the rank, but wrapper scripts and the program's children have them
 * too. So the process must also look like the one that was recorded.
 */
#ifndef LIBREPLAY_GUESS_H
#define LIBREPLAY_GUESS_H

/* -1 if it is going to be none, or there is no telling. */
int replay_guess_rank(void);

#endif
