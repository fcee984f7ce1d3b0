/* The rank's place in the job, from the first Init or Session_init to the last Finalize. */
#ifndef LIBSHIM_MPI_WORLD_H
#define LIBSHIM_MPI_WORLD_H

#include "libformat/meta.h"
#include "libshim/mpi/state.h"

/* Runs a call of SHAPE_INIT. The first time, it calls `start`, which must set shim.status and
 * call one of the next two, and then enables dispatch; unless this process is not one of the job's
 * ranks. */
int shim_world_init(Call *call, void (*start)(void));

/* Which calls have events, and in what order, depends on the thread level and on the release that
 * made the record. A recording chooses and describes that; its replays follow. */
void shim_world_choose_rules(Meta *meta);
void shim_world_follow_rules(const Meta *meta);

/* Runs a call of SHAPE_FINALIZE. */
int shim_world_finalize(Call *call);

/* The handler of SHAPE_ABORT. */
int shim_world_abort(Call *call);

/* For a call past the end of the record: whether another thread may yet bring about `ending`. */
bool shim_world_may_end_elsewhere(const Call *call, const Ending *ending);

/* The MPI library's name and version, on one line. The caller frees it. */
char *shim_world_version(void);

#endif
