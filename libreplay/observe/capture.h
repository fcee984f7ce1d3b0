/* Where the capture of an extract writes.
 *
 * MPIRR_EXTRACT names a folder, in which `mpirr extract` has made a spool for each rank it wants.
 */
#ifndef LIBREPLAY_OBSERVE_CAPTURE_H
#define LIBREPLAY_OBSERVE_CAPTURE_H

#include <stdbool.h>

/* Starts the capture into this rank's spool. False if it has none. */
bool replay_capture_open(void);

#endif
