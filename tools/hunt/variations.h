/* What a run got from outside MPI that can be different in the next one.
 *
 * A hunt that has tried every matching may stop only if the matches were all that the program could
 * branch on. The record shows what else it saw.
 */
#ifndef TOOLS_HUNT_VARIATIONS_H
#define TOOLS_HUNT_VARIATIONS_H

#include "libformat/record.h"

/* What a program can branch on besides its matches. */
enum {
    VARIES_POLLS = 1 << 0,
    VARIES_COMPLETIONS = 1 << 1, /* the -any and -some calls */
    VARIES_CLOCKS = 1 << 2,
    VARIES_THREADS = 1 << 3, /* their choices have no fixed order, so no plan can be made */
    VARIES_OTHER = 1 << 4,   /* one-sided calls, and calls that are not reproduced */
    VARIES_ENTROPY = 1 << 5,
    VARIES_CALLERS = 1 << 6, /* several threads call MPI, if only to send */
    VARIES_FILES = 1 << 7,   /* one rank may change a file that another looks at */
    VARIES_SIGNALS = 1 << 8,
    VARIES_MACHINE = 1 << 9, /* process ids, the processor, /proc */
    VARIES_ORDER = 1 << 10,  /* a rank has threads, which may race for locks, work or memory */
};

/* The VARIES_ bits that do not show in the rank's calls. Sets `uses_files` if it used
 * one of the user's files, and otherwise leaves it. */
unsigned hunt_variations_of_rank(const RankFile *file, bool *uses_files);

/* Whether the job wrote or removed a file, or the record cannot tell. */
bool hunt_files_were_changed(const Record *record);

#endif
