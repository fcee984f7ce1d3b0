/* The files of an extract. Its section SECTION_FILES holds a journal (journal.h) and copies, so
 * that the one file can be carried anywhere. Each part is a version, a size and the bytes; the
 * journal comes first, as version 0. */
#ifndef LIBFORMAT_EXTRACT_FILES_H
#define LIBFORMAT_EXTRACT_FILES_H

#include "libformat/extract.h"
#include "libformat/inventory.h"

/* Takes the copies that this rank has read, and some small ones that its children may have. These
 * two are false on an error, with errno set. */
bool format_extract_add_files(Spool *spool, const Inventory *inventory, const RankFile *rank);

/* Makes `folder` like a record's folder `files`. */
bool format_extract_unpack_files(const RankFile *extract, const char *folder);

#endif
