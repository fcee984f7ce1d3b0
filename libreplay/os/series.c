#include "libreplay/os/series.h"

#include <sys/mman.h>

#include "libbase/scratch.h"
#include "libbase/table.h"

/* Only the pages that are used cost anything. */
struct SeriesWalk {
    Cursor cursor;
    Model model;
    _Alignas(max_align_t) char scratch[3 * BLOCK_MAX_SIZE];
};

void replay_series_index(Map *tracks, const RankFile *file)
{
    Readings all;
    format_readings_open(&all, file);
    BlockFile start = all.cursor->at;
    BlockFile end = start;
    for (const Reading *reading; (reading = format_readings_next(&all));) {
        if (all.cursor->at.position != end.position) {
            start = end;
            end = all.cursor->at;
        }
        const Series *series = &reading->series;
        MapEntry *entry = base_map_put(tracks, series->thread, format_series_key(series));
        if (!entry->pointer) {
            Track *track = entry->pointer = base_alloc(1, sizeof *track);
            *track = (Track){
                .series = *series, .file = file, .start = start, .is_early = reading->anchor == 0};
        }
        ((Track *)entry->pointer)->left++;
    }
    if (all.corrupt)
        base_fatal("%s is corrupt: its clock reads stop making sense", file->path);
    format_readings_close(&all);
}

Track *replay_series_find(const Map *tracks, const Series *series)
{
    return base_map_get(tracks, series->thread, format_series_key(series));
}

const Reading *replay_series_peek(Track *track)
{
    if (!track || track->left == 0)
        return NULL;
    if (!track->walk) {
        SeriesWalk *walk = track->walk = base_pages(sizeof *walk);
        walk->cursor.file = track->file;
        walk->cursor.stream = STREAM_CLOCKS;
        walk->cursor.at = track->start;
        walk->cursor.decoded = &walk->model;
    }
    Cursor *cursor = &track->walk->cursor;
    while (!track->is_loaded) {
        base_scratch_lend(track->walk->scratch, sizeof track->walk->scratch);
        const Event *event = format_cursor_next(cursor);
        base_scratch_lend(NULL, 0);
        if (!event)
            base_fatal("%s can no longer be read; it has changed, or the program has closed it",
                       track->file->path);
        Series series = format_series_of(event);
        track->is_loaded = format_series_equal(&series, &track->series);
        if (track->is_loaded)
            format_reading_unpack(&track->head, event, cursor->value, cursor->blob);
    }
    return &track->head;
}

void replay_series_pass(Track *track)
{
    track->is_loaded = false;
    if (--track->left == 0) {
        munmap(track->walk, sizeof *track->walk);
        track->walk = NULL;
    }
}
