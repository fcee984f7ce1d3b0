/* The list of a record's MPI jobs (libformat/jobs.h). */
#ifndef TOOLS_OUTCOME_JOBS_H
#define TOOLS_OUTCOME_JOBS_H

#include "tools/outcome/summary.h"

/* An array with the keys job, size, outcome and summary for each job that can be read. */
json_t *tool_jobs_json(const Record *record);

/* A row for each job, unless there is only one. */
void tool_jobs_print(const Record *record);

/* Begins a message with "job 2 of 3: ", unless there is only one. */
void tool_jobs_print_prefix(FILE *out, const Record *record);

#endif
