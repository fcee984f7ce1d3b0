/* Completes the ranks' files once their job has ended. A rank that dies leaves its last events in
 * its tail, and sealing moves them into its file. */
#ifndef TOOLS_SUPERVISE_SEAL_H
#define TOOLS_SUPERVISE_SEAL_H

#include "libformat/record.h"

typedef struct {
    int unfinished_job; /* the last in which a rank did not get through MPI_Finalize, or 0 */
    int incomplete;     /* how many ranks have a missing or damaged file, or stopped recording */
    int failed_job;     /* the number of the first job that has a rank which did not finish, or 0 */
} Sealing;

/* For all jobs of the record. */
Sealing tool_seal_ranks(const Record *record);

/* Says what each job of the record lacks, and where the rest may be. */
void tool_seal_report_incomplete(const Record *record);

#endif
