/* The instructions of the program at which a serial run can change threads.
 *
 * A recording puts a probe (patch/probe.h) in every loop, so that a thread which spins gives way,
 * and before every store to memory that may be shared, so that an update can be lost. A replay
 * needs probes only where some turn has ended, and leaves the rest of the code as it is.
 *
 * modules.c decides which modules are the program's, and sites.c finds the places in one.
 */
#ifndef LIBSHIM_SERIAL_SITES_H
#define LIBSHIM_SERIAL_SITES_H

#include "libformat/serial.h"
#include "libshim/patch/probe.h"
#include "libshim/serial/access.h"

typedef struct {
    Word bias;
    uint64_t key; /* TurnSite.module */
} SiteModule;

/* What a probe has of its own. Only the thread with the baton uses it. */
typedef struct Site {
    const SiteModule *module;
    Access access;
    bool is_loop;
    bool follows_load; /* the function has just read what it stores to */

    uint32_t number; /* of its TurnSite, or 0 */

    /* The recorder's. */
    bool is_listed;
    uint32_t granted; /* what Probe.left was last set to */
    uint32_t total, due;
    uint64_t visits;
    Probe *next;
} Site;

_Static_assert(sizeof(Site) <= PROBE_OWN_SIZE, "a probe has room for its site");

static inline Site *shim_site_of(Probe *probe)
{
    return (Site *)probe->own;
}

/* Puts probes at all the sites of a module, or at its loops alone. False if it cannot be patched.
 */
bool shim_sites_add_all(const struct dl_phdr_info *info, const SiteModule *module, bool has_stores);

/* Puts probes at those of the recorded sites that are in this module, and stores each at the same
 * index of `probes`. One whose code has changed, as by a breakpoint, is left out. */
void shim_sites_add_recorded(const struct dl_phdr_info *info, const SiteModule *module,
                             const TurnSite *sites, size_t count, Probe **probes);

/* Calls `add` for each module of the program that it has not been called for. No other thread may
 * be running such a module's code. */
void shim_sites_visit_new_modules(void (*add)(const struct dl_phdr_info *, const SiteModule *));

/* Whether the code at `address` is not the program's, but runs threads as it pleases. */
bool shim_sites_is_runtime(const void *address);

/* Whether the main thread runs such code. */
bool shim_sites_is_interpreted(void);

#endif
