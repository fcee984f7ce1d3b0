/* Pairs each send with its receive.
 *
 * Messages in a channel (communicator, sender, receiver, tag) do not overtake, so the channel's
 * Nth send goes with the Nth receive, in posting order, that took a message from it.
 */
#ifndef TOOLS_ANALYSIS_PAIRING_H
#define TOOLS_ANALYSIS_PAIRING_H

#include "tools/analysis/trace.h"

/* For each receive, what its own rank knows of its message. */
typedef struct {
    Packed sender, tag; /* WILDCARD if it has none */
    Packed room, bytes; /* -1 if unknown */
} Taken;

/* Links messages and receives, and notes sizes that disagree. */
void analysis_pairing_run(Trace *trace, const Taken *taken);

#endif
