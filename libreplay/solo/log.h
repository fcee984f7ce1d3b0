/* Solo replay: one rank runs with no job around it, and its MPI calls are answered from an extract.
 *
 * A job of a thousand ranks does not fit under a debugger or valgrind on a laptop, but one rank
 * does. Nothing here forces a race, so it uses none of the job's replayer. This module has the
 * extract that the process is served from, and the ways in which it stops when that cannot go on.
 */
#ifndef LIBREPLAY_SOLO_LOG_H
#define LIBREPLAY_SOLO_LOG_H

#include "libreplay/extract/serialize.h"
#include "libreplay/solo/state.h"

/* Opens the extract that MPIRR_DIR names, and the board, and points shim.status at that. Ends the
 * process if the extract is damaged. */
void solo_log_open(void);

static inline bool solo_log_is_over(void)
{
    return extract.totals.notes >= solo.totals.notes;
}

/* Before each call: gives a debugger a place to stop. */
void solo_log_reach_call(const Call *call);

/* Where a debugger catches every stop that concerns the extract. */
void solo_log_stop(StopReason reason);

/* One round of waiting for a thread, which may be one that does not exist. */
void solo_log_await_turn(uint64_t thread, uint64_t tries);

/* Checks the data that was sent since the last check. */
void solo_log_check_end(void);

/* Ends a rank that was killed at this point of the job. */
_Noreturn void solo_log_park(void);

#endif
