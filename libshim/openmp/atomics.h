/* Atomic operations whose order changes a result.
 *
 * Compilers turn `omp atomic`, and GCC most reductions, into instructions with no call near them:
 *
 *     again:  movq %rax, %xmm1;  addsd %xmm0, %xmm1;  movq %xmm1, %rdx
 *             lock cmpxchg %rdx, (%rbx)
 *             jne again
 *
 * How often that fails depends on timing, but it succeeds once. So a thread takes a step, and with
 * it a latch, before its first try, and frees the latch after its success. A `lock xadd`, which is
 * an atomic capture, is done in the same way. Sums of integers do not depend on their order, and
 * any other cmpxchg may be reached as often as timing has it; those are left alone.
 *
 * Only modules that use OpenMP are patched, and only threads in a team take these steps.
 */
#ifndef LIBSHIM_OPENMP_ATOMICS_H
#define LIBSHIM_OPENMP_ATOMICS_H

#include <link.h>

#include "libshim/openmp/call.h"

void shim_openmp_patch_atomics(const struct dl_phdr_info *module);

/* Runs before one of the runtime's functions for an atomic operation, as Intel's compilers call. */
Word shim_openmp_on_atomic(OpenmpCall *call);

#endif
