/* Finds each series of readings in a rank's clock stream, and walks through one at a time.
 *
 * Different tracks may be used by different threads at once. A walk does not use malloc: a signal
 * handler that has interrupted malloc may read the clock.
 */
#ifndef LIBREPLAY_OS_SERIES_H
#define LIBREPLAY_OS_SERIES_H

#include "libbase/map.h"
#include "libformat/reading.h"

typedef struct SeriesWalk SeriesWalk;

/* A place in one series. */
typedef struct {
    Series series;
    const RankFile *file;
    BlockFile start;  /* no reading of the series comes before this block */
    uint64_t left;    /* readings that have not been passed */
    SeriesWalk *walk; /* only from the first reading to the last */
    bool is_early;    /* it begins before its thread has called MPI */
    bool is_loaded;
    Reading head;
} Track;

/* Fills an empty map with a Track for each series. Ends the process if the stream is corrupt. */
void replay_series_index(Map *tracks, const RankFile *file);

/* NULL if the record has no such series. */
Track *replay_series_find(const Map *tracks, const Series *series);

/* The next reading, which lasts until it is passed. NULL at the end, or if `track` is NULL. */
const Reading *replay_series_peek(Track *track);
void replay_series_pass(Track *track);

#endif
