/* The program's reads of the processor's cycle counter.
 *
 * GROMACS balances its load by `rdtscp`, and FFTW picks its algorithms by `rdtsc`. These are single
 * instructions, so they are patched (libshim/patch/patch.h), and each read becomes a reading of a
 * clock (clock.h). cycles.c chooses the modules, and cycles_entry.c is where a site leads.
 *
 * A replay patches as a recording does, whatever its record holds, since libraries' constructors
 * run before it knows its record.
 */
#ifndef LIBSHIM_OS_CYCLES_H
#define LIBSHIM_OS_CYCLES_H

#include "libshim/patch/patch.h"

/* Patches the modules that are new since the last call, if the process looks like a rank. */
void shim_cycles_patch_if_rank(void);

/* The same in a process that is known to be one. False on a processor other than x86-64. */
bool shim_cycles_patch(void);

/* Calls `report` for each module with sites that are left alone: those so far, and later ones. */
void shim_cycles_watch_unpatched(void (*report)(const char *module, unsigned count));

/* For cycles.c. Call shim_cycles_entry_prepare before a site can lead to either entry. */
SHARED PatchEntry shim_cycles_rdtsc_entry, shim_cycles_rdtscp_entry;
void shim_cycles_entry_prepare(void);

/* Each side defines this: shim_side_read, if that can be done now without calling libc, which would
 * change vector registers. False if nothing has been done. */
bool shim_side_read_cycles_quickly(int64_t count, int64_t processor);

#endif
