/* MPI-IO: what a rank writes, and the shared file pointers.
 *
 * With collective buffering, which rank writes which bytes depends on where the ranks run. So the
 * data and its offset go into the rank's output (libshim/output/output.h) at the MPI call.
 *
 * Ranks race for a shared pointer. A recording holds a lock over such a call, and logs where the
 * pointer stood as an answer; a replay waits until it stands there again.
 */
#ifndef LIBSHIM_MPI_FILE_H
#define LIBSHIM_MPI_FILE_H

#include "libshim/mpi/abi.h"

enum { FILE_POSITION_UNKNOWN = -1 };

/* shim_forward_unlocked, for a call of SHAPE_FILE. */
int shim_file_forward(Call *call);

/* Where the shared pointer of the call's file stands. MPI may not tell, as for a sequential file.
 */
int64_t shim_file_shared_position(const Call *call);

/* Of the answer that holds that. */
uint64_t shim_file_shared_key(void);

#endif
