/* What was where when the run began.
 *
 * A journal notes a file under the path that it had when it was used. After `mv d old`, what is
 * noted of old/state tells what d/state was at the start, and what is noted of d/state does not.
 * So each path is traced back through the folders that the job has renamed.
 */
#ifndef LIBFORMAT_ORIGINS_H
#define LIBFORMAT_ORIGINS_H

#include "libformat/inventory.h"

typedef struct {
    char *path; /* at the start */
    const PathHistory *history;
    const JournalEntry *initial; /* the entry of `history` that tells what was there, or NULL */
    bool is_guess;               /* it was noted after the path's folder had been moved away */
} Origin;

typedef struct {
    Origin *items; /* one for a path */
    size_t count, capacity;
    Map places; /* by path, its index plus one */
} Origins;

/* The result points into the inventory. */
void format_origins_trace(Origins *origins, const Inventory *inventory);
void format_origins_free(Origins *origins);

/* NULL if nothing is known of the path. */
const Origin *format_origins_find(const Origins *origins, const char *path);

#endif
