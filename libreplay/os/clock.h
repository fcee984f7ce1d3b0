/* Gives the program the readings of clocks and entropy that it had.
 *
 * Each series (libformat/reading.h) is followed on its own, and a reading serves only a read that
 * comes after the same MPI call. So a read more or less disturbs nothing past the thread's next
 * call. A read that the record lacks gets a time that lies between its neighbours.
 *
 * This file's module, series.c and deadline.c use nothing else of libreplay, so that any preload
 * which replays can have them.
 */
#ifndef LIBREPLAY_OS_CLOCK_H
#define LIBREPLAY_OS_CLOCK_H

#include "libformat/reader.h"

/* Call during MPI_Init, once the rank is certain. `file` must stay open. */
void replay_clock_open(const RankFile *file);

/* Call when the program exits, to remark on readings that are left. */
void replay_clock_close(void);

/* Says that something else which the rank gets from the system may not be as recorded. */
void replay_clock_doubt(const char *what);

/* The preload defines these two. */

/* Called once, if the program reads before MPI_Init: the record of the rank that this process is
 * going to be, which must stay open. NULL if that is unknown, or if it is going to be none. */
const RankFile *replay_clock_guess_file(void);

/* Called once, and not before replay_clock_open, if the reads are not as recorded. `remark` says
 * how, in a form for base_remark. */
void replay_clock_caveat(const char *remark);

#endif
