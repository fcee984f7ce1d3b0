/* Tells which of a record's MPI jobs (libformat/jobs.h) this process belongs to.
 *
 * A replay runs the recorded script again, and its Nth job must get the Nth job's record, even
 * before MPI_Init. The ranks need not talk for that. The board has a slot for each rank of each
 * job, and a rank belongs to the first job whose slot for it is still unused.
 *
 * MPIRR_JOBS lists the jobs in order, each as NUMBER:FIRST-SLOT:SIZE and a space. The last is the
 * chosen one, and "+" follows it if the record has more. It is unset for a record of one job.
 */
#ifndef LIBREPLAY_JOB_H
#define LIBREPLAY_JOB_H

#include <stdbool.h>

/* Finds the job of a process that is, or may become, this rank. False if none is left for it. */
bool replay_job_find(int rank);

/* The same for a rank in MPI_Init. If none is left, this does not return, or the slot is in use. */
void replay_job_enter(int rank);

/* The folder of the ranks' files of the job that was found. */
const char *replay_job_folder(void);

/* Whether that is the job to debug, trace or extract. The others only lead up to it. */
bool replay_job_is_chosen(void);

#endif
