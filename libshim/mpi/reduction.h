/* Floating-point reductions, whose bits depend on the order in which MPI combines their terms, and
 * so on its settings and on how the ranks are laid out on hosts.
 *
 * A result is *kept* if it is small or the job spans hosts, for as long as the rank's part of the
 * budget lasts, and a replay gives it to the program. The result of MPI_Allreduce is *shared*: only
 * rank 0 of the communicator keeps it, and in a replay passes it on.
 *
 * Whatever a rank has not kept itself goes into a checksum, and other bits are a divergence. So do
 * the *terms* that it gives to a reduction that may be kept, since the kept result would hide a
 * change in them. One checksum covers a span of reductions. That of the open span is in the rank's
 * status, with the latest result, so the last ones before a crash are checked too.
 */
#ifndef LIBSHIM_MPI_REDUCTION_H
#define LIBSHIM_MPI_REDUCTION_H

#include "libshim/mpi/bits.h"

typedef struct {
    CallId operation; /* the call that began it; 0 if its result cannot vary */
    uint32_t terms;   /* their checksum, or 0 */
} Reduction;

/* For a call of SHAPE_COLLECTIVE or SHAPE_PERSISTENT. */
bool shim_reduction_can_vary(Call *call);

/* 0 if they need no checksum. With MPI_IN_PLACE, they are gone once the operation has started. */
uint32_t shim_reduction_sum_terms(CallId operation, Data *input);

/* The program may now look at the result, of which this rank may have no part. */
void shim_reduction_deliver(Call *call, const Reduction *reduction, Data *output);

/* Has the open span checked. */
void shim_reduction_flush(Call *call);

#endif
