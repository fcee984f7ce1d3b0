/* Vector clocks run backwards. A moment's future says, for each rank, the first point that must
 * come after the moment.
 *
 * A future changes far less often than it is passed along, so futures are shared, and copied when
 * one that is shared must change.
 */
#ifndef TOOLS_ANALYSIS_FUTURE_H
#define TOOLS_ANALYSIS_FUTURE_H

#include "tools/analysis/order.h"

/* 0 is the empty future, in which every rank's first point is TRACE_NONE. */
typedef uint32_t Future;

typedef struct {
    size_t width;
    uint32_t *points; /* `width` for each future */
    uint32_t *users;  /* for each future; for an unused one, the next such */
    uint32_t count;
    Future unused;
} Futures;

void analysis_futures_open(Futures *futures, int size);
void analysis_futures_close(Futures *futures);

/* Adds all of `other`, or one point and what follows it on its rank, to a future. */
void analysis_future_join(Futures *futures, Future *future, Future other);
void analysis_future_add(Futures *futures, Future *future, Point point);

/* Makes it empty. */
void analysis_future_drop(Futures *futures, Future *future);

/* Valid until any future changes. */
static inline const uint32_t *analysis_future_points(const Futures *futures, Future future)
{
    return futures->points + future * futures->width;
}

#endif
