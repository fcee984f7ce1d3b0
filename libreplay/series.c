#include "libreplay/series.h"

void replay_series_index(Map *tracks, const RankFile *file)
{
    Readings all;
    log_readings_open(&all, file);
    BlockFile start = all.cursor->at;
    BlockFile end = start;
    for (const Reading *reading; (reading = log_readings_next(&all));) {
        if (all.cursor->at.position != end.position) {
            start = end;
            end = all.cursor->at;
        }
        const Series *series = &reading->series;
        MapEntry *entry = log_map_put(tracks, series->thread, log_series_key(series));
        if (!entry->pointer) {
            Track *track = entry->pointer = log_alloc(1, sizeof *track);
            *track = (Track){
                .series = *series, .file = file, .start = start, .is_early = reading->anchor == 0};
        }
        ((Track *)entry->pointer)->left++;
    }
    if (all.corrupt)
        log_fatal("%s is corrupt: its clock reads stop making sense", file->path);
    log_readings_close(&all);
}

Track *replay_series_find(const Map *tracks, const Series *series)
{
    return log_map_get(tracks, series->thread, log_series_key(series));
}

const Reading *replay_series_peek(Track *track)
{
    if (!track || track->left == 0)
        return NULL;
    if (!track->cursor) {
        track->cursor = log_cursor_open(track->file, STREAM_CLOCKS);
        track->cursor->at = track->start;
    }
    while (!track->is_loaded) {
        const Event *event = log_cursor_next(track->cursor);
        if (!event)
            log_fatal("%s can no longer be read; it has changed, or the program has closed it",
                      track->file->path);
        Series series = log_series_of(event);
        track->is_loaded = log_series_equal(&series, &track->series);
        if (track->is_loaded)
            log_reading_unpack(&track->head, event, track->cursor->value, track->cursor->blob);
    }
    return &track->head;
}

void replay_series_pass(Track *track)
{
    track->is_loaded = false;
    if (--track->left == 0) {
        log_cursor_close(track->cursor);
        track->cursor = NULL;
    }
}
