/* The causal past of a failure: everything that had to happen for it to. */
#ifndef TOOLS_ANALYSIS_PAST_H
#define TOOLS_ANALYSIS_PAST_H

#include "tools/analysis/order.h"

typedef struct {
    uint32_t *points; /* for each rank, how many of its points are in it */
    bool *matches;    /* for each receive */
} Past;

/* The past of the rank that failed first. For a job that hung or was killed,
 * it is that of every rank that had not reached MPI_Finalize. For any other it is empty. */
void analysis_past_of_failure(Past *past, const Trace *trace);
void analysis_past_close(Past *past);

static inline bool analysis_past_has(const Past *past, Point point)
{
    return point.point < past->points[point.rank];
}

#endif
