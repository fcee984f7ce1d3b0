/* The program's reads of clocks and entropy, which clock.c, entropy.c and device.c handle.
 *
 * A read is always made for real. If it succeeds and is the program's own, the side then logs it or
 * replaces it. MPI's reads are left alone: they vary from run to run, and its timeouts and the
 * names of its files need the real thing.
 */
#ifndef LIBSHIM_OS_CLOCK_H
#define LIBSHIM_OS_CLOCK_H

#include <stdatomic.h>
#include <time.h>

#include "libformat/reading.h"
#include "libshim/core/callback.h"
#include "libshim/core/modules.h"
#include "libshim/core/thread.h"

/* The side sets this once it wants no more reads. */
SHARED atomic_bool shim_clock_is_off;

/* Whether code at `caller`, running now on this thread, is the program's. */
static inline bool shim_clock_is_programs(const void *caller)
{
    return !shim_thread.in_clock &&
           !atomic_load_explicit(&shim_clock_is_off, memory_order_relaxed) &&
           shim_thread_is_named() &&
           (shim_thread.call ? shim_callback_is_running(caller)
                             : shim_module_kind(caller) <= MODULE_BINDING);
}

/* Hands the program's read to the side. The caller fills in the reading's fields or entropy. */
void shim_clock_submit(Source source, int clock, Reading *reading, const void *caller);

/* The same for entropy of any size. */
void shim_clock_submit_entropy(Source source, void *data, size_t size, const void *caller);

/* The same for what clock_gettime gave. */
void shim_clock_submit_timespec(clockid_t clock, struct timespec *time, const void *caller);

/* Each side defines the rest. No thread is in shim_side_read twice at once. */

/* Logs the reading, or changes it. Housekeeping is a read that a runtime makes for itself, as often
 * as the timing of threads has it: it is in no record. */
void shim_side_read(Reading *reading, bool is_housekeeping);

/* This thread will never finish its read, which may have got anywhere. */
void shim_side_abandon_read(void);

/* For a wait whose clock is a hidden attribute of what it waits on. */
enum { CLOCK_UNSTATED = INT32_MAX };

/* The real time at which a wait until `deadline` on the program's clock should end. The result may
 * be put in `room`. */
const struct timespec *shim_side_deadline(clockid_t clock, const struct timespec *deadline,
                                          struct timespec *room, const void *caller);

#endif
