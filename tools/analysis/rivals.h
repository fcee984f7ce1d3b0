/* Knows, during a backward walk, which messages each receive could have taken if only they had
 * been sent in time: from each sender, the first that fits and that no earlier receive took. */
#ifndef TOOLS_ANALYSIS_RIVALS_H
#define TOOLS_ANALYSIS_RIVALS_H

#include "tools/analysis/order.h"

typedef struct {
    int32_t sender;
    uint32_t point; /* of the send */
    uint32_t message;
    uint32_t site;
} Rival;

/* What comes after a receive's match. Its own rank's first such point is kept apart. */
typedef struct {
    const uint32_t *points;
    Point own;
} After;

static inline bool analysis_is_after(const After *after, Point point)
{
    return point.point >=
           (point.rank == after->own.rank ? after->own.point : after->points[point.rank]);
}

typedef struct Rivals Rivals;

/* NULL if no receive in the trace can race. */
Rivals *analysis_rivals_open(const Trace *trace);
void analysis_rivals_close(Rivals *rivals);

/* The walk tells of each receive's completion, and then of its posting. */
void analysis_rivals_pass_done(Rivals *rivals, int rank, uint32_t receive);

/* Returns the receive's rivals by rising sender, which last until the next call. */
const Rival *analysis_rivals_pass_post(Rivals *rivals, uint32_t receive, const After *after,
                                       uint32_t *count);

#endif
