/* Logs the steps of threads (libshim/os/sync.h). */
#ifndef LIBRECORD_OS_SYNC_H
#define LIBRECORD_OS_SYNC_H

#include "libformat/writer.h"

/* Whether the order of threads is being kept. */
bool record_sync_is_wanted(void);

/* Call once the rank's files are open, and before they are closed. */
void record_sync_open(Writer *writer);
void record_sync_close(void);

#endif
