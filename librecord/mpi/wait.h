/* Runs the real Wait, Test or Request_get_status call, and keeps the thread's needs up to date
 * while it lasts, so that a hang can be explained from the record alone. */
#ifndef LIBRECORD_MPI_WAIT_H
#define LIBRECORD_MPI_WAIT_H

#include "libshim/mpi/completion.h"

int record_wait(const Completion *completion, MPI_Status *statuses);

/* After a poll has failed. */
void record_wait_missed(const Completion *completion);

#endif
