/* The recorder's side of libshim/files: notes what each process of the job does to which file, and
 * keeps the inputs. */
#ifndef LIBRECORD_OS_FILES_H
#define LIBRECORD_OS_FILES_H

#include <stdbool.h>

/* Whether files are to be kept at all. */
bool record_files_are_wanted(void);

/* For a process that has turned out to be a rank, and has begun its record. */
void record_files_open(void);

#endif
