/* Tells a callback of the program's from MPI's own work, inside an MPI call.
 *
 * Both may read a clock. MPI does so as often as its timing has it, also from libraries that mpirr
 * has never heard of, and must get the real time. The program's reads belong in the record.
 */
#ifndef LIBSHIM_CORE_CALLBACK_H
#define LIBSHIM_CORE_CALLBACK_H

#include <stdbool.h>

/* For a thread that is in an MPI call: whether the code at `caller` runs for the program. */
bool shim_callback_is_running(const void *caller);

#endif
