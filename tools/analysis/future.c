#include "tools/analysis/future.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tools/analysis/grow.h"

/* Loops over a whole number of lanes compile to vector instructions. */
enum { LANES = 8 };

static uint32_t *points_of(Futures *futures, Future future)
{
    return futures->points + future * futures->width;
}

static Future new_future(Futures *futures)
{
    Future future = futures->unused;
    if (!future) {
        futures->points =
            analysis_grow(futures->points, futures->count, futures->width * sizeof(uint32_t));
        return ANALYSIS_APPEND(futures->users, futures->count, 1);
    }
    futures->unused = futures->users[future];
    futures->users[future] = 1;
    return future;
}

void analysis_futures_open(Futures *futures, int size)
{
    *futures = (Futures){.width = roundup((size_t)size, LANES)};
    Future empty = new_future(futures);
    memset(points_of(futures, empty), 0xff, futures->width * sizeof(uint32_t));
}

void analysis_futures_close(Futures *futures)
{
    free(futures->points);
    free(futures->users);
}

void analysis_future_drop(Futures *futures, Future *future)
{
    if (*future && --futures->users[*future] == 0) {
        futures->users[*future] = futures->unused;
        futures->unused = *future;
    }
    *future = 0;
}

static uint32_t *unshare(Futures *futures, Future *future)
{
    if (!*future || futures->users[*future] > 1) {
        Future copy = new_future(futures);
        memcpy(points_of(futures, copy), points_of(futures, *future),
               futures->width * sizeof(uint32_t));
        analysis_future_drop(futures, future);
        *future = copy;
    }
    return points_of(futures, *future);
}

static bool adds_to(const uint32_t *points, const uint32_t *other, size_t width)
{
    for (size_t i = 0; i < width; i += LANES) {
        uint32_t earlier = 0;
        for (size_t lane = 0; lane < LANES; lane++)
            earlier |= other[i + lane] < points[i + lane];
        if (earlier)
            return true;
    }
    return false;
}

static void lower(uint32_t *restrict points, const uint32_t *restrict other, size_t width)
{
    for (size_t i = 0; i < width; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            points[i + lane] = MIN(points[i + lane], other[i + lane]);
}

void analysis_future_join(Futures *futures, Future *future, Future other)
{
    if (!other || other == *future)
        return;
    if (!*future) {
        futures->users[other]++;
        *future = other;
    } else if (adds_to(points_of(futures, *future), points_of(futures, other), futures->width)) {
        uint32_t *points = unshare(futures, future);
        lower(points, points_of(futures, other), futures->width);
    }
}

void analysis_future_add(Futures *futures, Future *future, Point point)
{
    if (point.point < points_of(futures, *future)[point.rank])
        unshare(futures, future)[point.rank] = point.point;
}
