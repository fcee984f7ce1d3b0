/* Logs the program's reads of clocks and entropy.
 *
 * Until MPI_Init there is no record, and the process may never become a rank. Reads wait in a
 * backlog of a fixed size until then.
 */
#ifndef LIBRECORD_OS_CLOCK_H
#define LIBRECORD_OS_CLOCK_H

#include "libformat/writer.h"

/* Moves the backlog to `stream`, and logs there from now on. NULL means that nothing is logged. */
void record_clock_open(Stream *stream);

/* Afterwards no thread touches the stream. */
void record_clock_close(void);

#endif
