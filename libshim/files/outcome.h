/* The outcomes of a rank's calls on files, as answers (os/answer.h).
 *
 * Whether a file is there can race with other ranks and with people. So a replay gives each call
 * its recorded result, and then sees to it that the call has the effect that goes with it: a file
 * that came from outside is put in place, and one that another rank makes is waited for.
 */
#ifndef LIBSHIM_FILES_OUTCOME_H
#define LIBSHIM_FILES_OUTCOME_H

#include "libshim/files/files.h"

/* Sets the call's result. False if the record has no such call. */
bool shim_outcome_recall(FileCall *call, uint64_t key);
void shim_outcome_keep(const FileCall *call, uint64_t key);

#endif
