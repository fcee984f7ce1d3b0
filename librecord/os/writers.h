/* Ranks keep digests of what they write (libshim/output/output.h), and no other process does. So
 * the journal marks the files that others write, for the command to compare as wholes. */
#ifndef LIBRECORD_OS_WRITERS_H
#define LIBRECORD_OS_WRITERS_H

#include "libshim/files/files.h"

void record_writers_start(void);

/* After a call that has changed a file. */
void record_writers_note(const FileCall *call);

#endif
