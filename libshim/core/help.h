/* Lets a rank that is outside MPI answer the ranks that mpirr has made wait for it.
 *
 *     rank 0   MPI_Fetch_and_op(at rank 1), which would return at once; then it writes to a pipe
 *     rank 1   reads from that pipe, with no MPI call
 *
 * mpirr orders the operation, which takes an answer from rank 1, and some MPIs answer only while
 * they are called. So the *helper*, a thread of mpirr's, calls MPI in the rank's place, however the
 * rank waits. It goes by the *owner*, the thread that called MPI last:
 *
 * - An owner that polls, by sleeping, naming files or calling MPI, helps from those hooks.
 * - If the owner is asleep or has ended, the helper acts at once.
 * - If it is running, it may be at work on its window, and the helper first shows patience. So it
 *   does if progress could run a reduction of the program's, which expects its own thread.
 *
 * Unless the rank is threaded, only one thread may be in MPI. So from the first offer on, every
 * call goes through a *gate*: help begins only while no call is inside, and a call waits for help
 * to end. Calls that only read what progress leaves alone are not interposed, and pass it by.
 *
 * None of this costs more than a test in a program without windows.
 */
#ifndef LIBSHIM_CORE_HELP_H
#define LIBSHIM_CORE_HELP_H

#include "libshim/core/state.h"

/* Runs with the lock held, and may call MPI. It sets the flag if some rank was waiting. */
typedef void HelpTask(void *was_needed);

/* Call before an offer, inside an MPI call that took no shortcut. True if the gate is new, and so
 * the shortcuts are out of date. */
bool shim_help_make_gate(void);

/* NULL ends the help, and the helper. */
void shim_help_offer(HelpTask *task);

/* For the task: whether the rank has been outside MPI for longer than its patience. */
bool shim_help_is_overdue(void);

/* Around each call, while shim.has_gate. */
void shim_help_enter(const Call *call);
void shim_help_leave(const Call *call);

/* Before an error handler of the program's, which may never return. */
void shim_help_abandon_call(void);

/* Around mpirr's own use of MPI outside any call. A call of the program's ends it too. */
void shim_help_keep_out(void);
void shim_help_let_in(void);

/* For a thread that may be polling. */
void shim_help_others(void);

#endif
