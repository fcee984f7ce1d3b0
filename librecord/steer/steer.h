/* Steers a recorded run's races, by chance (MPIRR_CHAOS) or by a hunt's plan (MPIRR_STEER).
 *
 * A bug that needs a rare order of messages cannot be recorded until that order happens. Steering
 * makes it happen, with only what MPI itself might have done:
 *
 *     the program    MPI_Recv(MPI_ANY_SOURCE)
 *     steering       waits until ranks 1 and 2 have both sent, and picks 2
 *     MPI is asked   MPI_Recv(source 2)
 *
 * It wraps the recorder. Before a handler runs, it waits and decides; under the handler, it changes
 * what MPI is asked. The recorder logs the call as the program made it, so the record is an
 * ordinary one. Unless a variable asks for steering, none of it is installed.
 *
 * Invariant: every wait is bounded, and a wildcard is narrowed only to a source whose message is
 * there to be taken, as if the others' were slow. The one exception is declared: see
 * PLAN_SPECULATED_FORMAT.
 */
#ifndef LIBRECORD_STEER_STEER_H
#define LIBRECORD_STEER_STEER_H

#include "libformat/meta.h"

/* Call once, before dispatch is enabled. Notes in `meta` how the run is steered. */
void record_steer_start(Meta *meta);

#endif
