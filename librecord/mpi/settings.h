/* MPI's settings and performance variables, as keys of the rank's record.
 *
 * The performance variables are read in a session of mpirr's own, and are never started, reset or
 * written. MPI keeps no peaks, so they are read now and then after a receive.
 */
#ifndef LIBRECORD_MPI_SETTINGS_H
#define LIBRECORD_MPI_SETTINGS_H

#include "librecord/mpi/handlers.h"

void record_settings_open(Meta *meta);
void record_settings_sample(void);

/* Before a Finalize. */
void record_settings_close(void);

/* The handler of SHAPE_TOOL_INIT. */
int record_settings_yield(Call *call);

static inline void record_settings_poll(void)
{
    if (UNLIKELY(shim.status->calls >= recorder.sample_due))
        record_settings_sample();
}

#endif
