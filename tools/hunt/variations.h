/* What a run got from outside MPI that can be different in the next one.
 *
 * A hunt that has tried every matching may stop only if the matches were all that the program could
 * branch on. The record shows what else it saw.
 */
#ifndef TOOLS_HUNT_VARIATIONS_H
#define TOOLS_HUNT_VARIATIONS_H

#include "libformat/record.h"

/* The VARIES_ bits (schedule.h) that do not show in the rank's calls. Sets `uses_files` if it used
 * one of the user's files, and otherwise leaves it. */
unsigned hunt_variations_of_rank(const RankFile *file, bool *uses_files);

/* Whether the job wrote or removed a file, or the record cannot tell. */
bool hunt_files_were_changed(const Record *record);

#endif
