/* Where the MPI jobs of one record are.
 *
 * The recorded command may be a script that runs several MPI jobs in a row. They share the record's
 * `job` file, its standard input and its kept files, but each has ranks of its own. The first job's
 * ranks are in the record's folder, so a record of one job has nothing more. Those of job N are in
 * its subfolder job-N. Users name a job in the same way: DIR/job-2, and also DIR/job-1.
 */
#ifndef LIBFORMAT_JOBS_H
#define LIBFORMAT_JOBS_H

#include "libformat/meta.h"

#define JOB_FOLDER_PREFIX "job-"
#define JOB_NAME_FORMAT "%s/" JOB_FOLDER_PREFIX "%d"

enum { JOB_LIMIT = 1 << 20 };

/* Readers spend time and memory on each job that is missing, so they believe in no more than this.
 */
enum { JOBS_MOST_ABSENT = 1000 };

/* The folder of a job's ranks, in the record `dir` or in its folder of tails. The caller frees it.
 */
char *format_jobs_folder(const char *dir, int number);

/* N if the path begins with the name "job-N", and otherwise 0. */
int format_jobs_number_of(const char *path);

/* The highest number among the jobs that have a folder in `dir`; at least 1. A folder whose number
 * is far beyond the others' is no job. */
int format_jobs_count(const char *dir);

/* Removes each job's folder that is empty, and last `dir`, which is the first job's. */
void format_jobs_remove_empty(const char *dir);

/* The job that a starting rank belongs to: the latest, unless that has this rank already or has
 * another size. Sets `overlaps` if the job before is still running. */
int format_jobs_choose(const char *dir, int rank, int size, bool *overlaps);

/* The `job` file tells how the command ended, which is not how one of its other jobs did. This
 * replaces those keys with what is known of job `number`. */
void format_jobs_narrow(Meta *job, int number);

/* Adds a key that holds for that job alone. */
void format_jobs_add_key(Meta *job, int number, const char *key, long long value);

#endif
