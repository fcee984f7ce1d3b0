/* Logs the program's reads of clocks and entropy, and the answers that it gets.
 *
 * Until MPI_Init there is no record, and the process may never become a rank. Reads wait in a
 * backlog of a fixed size until then.
 */
#ifndef LIBRECORD_OS_CLOCK_H
#define LIBRECORD_OS_CLOCK_H

#include "libformat/writer.h"

/* Moves the backlog to `writer`, and logs there from now on. NULL means that nothing is logged. */
void record_clock_open(Writer *writer);

/* Afterwards no thread touches those streams. */
void record_clock_close(void);

#endif
