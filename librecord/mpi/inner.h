/* Persistent sends and receives on an MPI that cannot be asked about them.
 *
 * MPICH 5's MPI_Request_get_status deactivates a persistent request that is complete, and the
 * recorder has to ask. There, each start posts an ordinary request, the inner one, which takes the
 * program's place in every real call. The program's own request is never started.
 */
#ifndef LIBRECORD_MPI_INNER_H
#define LIBRECORD_MPI_INNER_H

#include "librecord/mpi/handlers.h"
#include "libshim/mpi/completion.h"

static inline bool record_has_inner(const RecordRequest *request)
{
    return UNLIKELY(recorder.uses_inner) && request && request->base.persistent &&
           request->has_inner;
}

/* What to ask MPI about, and to cancel. */
static inline MPI_Request record_real_handle(const RecordRequest *request)
{
    return record_has_inner(request) ? request->inner : request->base.handle;
}

/* For a persistent request that has just been made. */
void record_inner_choose(RecordRequest *request);
int record_inner_start(RecordRequest *request);

/* Lets go of the inner request, if there is one. */
void record_inner_free(RecordRequest *request);

/* Around a real wait or test. `handles` is a copy of the program's array. */
void record_inner_insert(Call *call, const Completion *completion, const MPI_Request *handles);
void record_inner_withdraw(const Completion *completion, const MPI_Request *handles);

#endif
