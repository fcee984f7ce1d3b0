/* Runs work in a rank that has crashed, where the work may itself crash or never return.
 *
 * A rank that aborts inside malloc holds the heap's lock, and the heap may be corrupt. Yet a replay
 * wants that rank to go on delivering its messages, and must then have it die as it was going to.
 */
#ifndef LIBSHIM_OS_RISK_H
#define LIBSHIM_OS_RISK_H

#include <stdbool.h>

/* Runs `work`, and abandons it if it crashes, or if it is still running a moment after `is_due` has
 * become true. False if it was abandoned. Safe in a signal handler. */
bool shim_risk_run(void (*work)(void), bool (*is_due)(void));

#endif
