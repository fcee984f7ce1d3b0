/* Completes the ranks' files once their job has ended. A rank that dies leaves its last events in
 * its tail, and sealing moves them into its file. */
#ifndef TOOLS_SUPERVISE_SEAL_H
#define TOOLS_SUPERVISE_SEAL_H

#include "libformat/record.h"

/* Numbers of ranks. */
typedef struct {
    int unfinished; /* did not get through MPI_Finalize */
    int incomplete; /* have a file that is missing or damaged, or had to stop recording */
} Sealing;

Sealing tool_seal_ranks(const Record *record);

/* Says what the record in that folder lacks, and where the rest may be. */
void tool_seal_report_incomplete(const char *name);

#endif
