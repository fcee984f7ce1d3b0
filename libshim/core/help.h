/* Lets a rank that waits outside MPI answer the ranks that mpirr has made wait for it.
 *
 *     rank 0   MPI_Fetch_and_op(at rank 1), which would return at once; then it writes to a pipe
 *     rank 1   reads from that pipe, with no MPI call
 *
 * mpirr orders the operation, which takes an answer from rank 1, and some MPIs answer only while
 * they are called. A thread that polls, by sleeping or naming files, calls MPI from those hooks.
 * For one that blocks in the kernel, a thread of mpirr's stands in.
 *
 * Unless the rank is threaded, only one thread may be in MPI. So only the *owner* helps, which is
 * the thread that called MPI last, and it does not leave its wait while the stand-in is in MPI.
 * Under MPI_THREAD_SERIALIZED another thread may be in a local call, unseen, so none helps.
 *
 * None of this costs more than a test in a program without windows.
 */
#ifndef LIBSHIM_CORE_HELP_H
#define LIBSHIM_CORE_HELP_H

#include "libshim/core/state.h"

/* Runs with the lock held, and may call MPI. It sets the flag if some rank was waiting. */
typedef void HelpTask(void *was_needed);

/* Call inside an MPI call. NULL ends the help, and the stand-in. */
void shim_help_offer(HelpTask *task);

/* Before an MPI call, while shim.has_offered_help and the rank has threads but is not threaded. */
void shim_help_take_over(void);

/* For a thread that may be polling. */
void shim_help_others(void);

bool shim_help_change_waiting(bool is_waiting);

/* Says whether this thread is in a call that may block. Returns what it had said before, to be put
 * back afterwards. Safe in a signal handler. */
static inline bool shim_help_set_waiting(bool is_waiting)
{
    return UNLIKELY(shim.has_offered_help) && shim_help_change_waiting(is_waiting);
}

#endif
