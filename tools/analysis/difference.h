/* Where two traced runs of one program part.
 *
 * A rank's Nth receive in one run is compared with its Nth in the other, for as long as the two
 * were posted alike, and likewise its completions and its sends. "First" is by happens-before in
 * the bad run: nothing that differs in that way comes before it, and it is in the failure's past
 * if any such difference is.
 */
#ifndef TOOLS_ANALYSIS_DIFFERENCE_H
#define TOOLS_ANALYSIS_DIFFERENCE_H

#include "tools/analysis/trace.h"

enum { GOOD, BAD, RUNS };

/* A pair of receives or of completions. */
typedef struct {
    int rank; /* -1 if there is none */
    uint32_t index[RUNS];
    bool before_failure;
} Difference;

/* One rank's sends. */
typedef struct {
    int rank;
    uint32_t counts[RUNS];
    uint32_t redirected;  /* sends that both runs have, to different ranks */
    uint32_t altered;     /* the others with a different tag, communicator or size */
    uint32_t first[RUNS]; /* the first redirected, or else altered, or else in one run alone */
} SendChanges;

typedef struct {
    Difference match;
    uint64_t match_count;  /* receives that were compared and differ */
    Difference completion; /* only if no match that differs comes before it */
    SendChanges *sends;    /* of the ranks that have any: the redirected first, and the earliest */
    size_t send_count;
} FirstDifference;

/* The traces must have the same size. The caller frees `sends`. */
void analysis_difference_find(Trace *const traces[RUNS], FirstDifference *difference);

#endif
