/* This host's journal of files (libformat/journal.h), as one process writes and reads it.
 *
 * Processes learn from it what the others have noted, kept and written. They take no lock, so two
 * may note the same thing. It is opened anew each time, since a program may close any descriptor.
 * Nothing here allocates, and all of it needs a stack of mpirr's own.
 */
#ifndef LIBRECORD_OS_JOURNAL_H
#define LIBRECORD_OS_JOURNAL_H

#include "libbase/table.h"
#include "libformat/journal.h"

/* Makes nothing yet. The record's folder is made with the first entry, if it `may_be_new`. */
void record_journal_start(const char *record_dir, bool may_be_new);

/* The path of a name in the record's folder `files`. */
void record_journal_locate(const char *name, char *out);

/* What is known of such an entry, or NULL. `is_fresh` first reads what others have added, unless
 * this process knows already. The slot's first value is, for FILE_WRITTEN, the version that was at
 * the path before the job's latest change to it, or 0 if the job has removed it; and for any other
 * use, the entry's `sum`. Its second is the caller's. */
TableSlot *record_journal_find(FileUse use, const char *path, const FileState *state,
                               bool is_fresh);

/* Appends the entry, unless the journal says so already. Returns its slot. */
TableSlot *record_journal_note(JournalEntry *entry);

void record_journal_catch_up(void);

/* Visits this host's entries in order, until `visit` returns false. */
void record_journal_scan(bool (*visit)(const JournalEntry *entry, void *context), void *context);

/* Marks the record as lacking something about files. */
void record_journal_give_up(void);

#endif
