#include "libreplay/os/clock.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#include "libformat/describe.h"
#include "libbase/scratch.h"
#include "libreplay/os/deadline.h"
#include "libreplay/os/series.h"
#include "libshim/os/clock.h"
#include "libshim/core/dispatch.h"
#include "libbase/now.h"

/* Extra reads stop at the next recorded time, so that it can still be given. A program that goes on
 * reading that same time for this long, and this often, is waiting for it to pass. */
enum { PATIENCE_NANOSECONDS = 1000000000, PATIENCE_READS = 4 };

typedef struct {
    const RankFile *file;
    Map tracks;
} Script;

/* One series as its thread has been given it. */
typedef struct Lane {
    struct Lane *next;
    Series series;
    const Script *script; /* where `track` is from */
    Track *track;
    bool has_read;
    bool is_ahead;   /* `given` is made up, and so may be later than the next recorded reading */
    bool is_unbound; /* extra reads no longer stop at that reading */
    int64_t given[READING_FIELDS], real[READING_FIELDS]; /* at the latest read */
    int64_t stopped_reads, stopped_since;
} Lane;

static const Script *_Atomic script; /* NULL while the rank is unknown */
static atomic_bool is_rank, is_over;
static _Thread_local Lane *lanes;

/* The first difference from the record. It is kept until the process proves to be a rank. */
static char difference[512];
static atomic_bool differs, is_described;

static void report_difference(void)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    if (is_rank && is_described && !atomic_flag_test_and_set(&reported))
        replay_clock_caveat(difference);
}

static __attribute__((format(printf, 1, 2))) void note_difference(const char *format, ...)
{
    if (atomic_exchange(&differs, true))
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(difference, sizeof difference, format, arguments);
    va_end(arguments);
    is_described = true;
    report_difference();
}

static void note_count(const Reading *reading, const char *how)
{
    if (differs)
        return;
    const Series *series = &reading->series;
    char thread[THREAD_TEXT_SIZE];
    char place[2 * THREAD_TEXT_SIZE] = "before MPI_Init";
    if (series->thread || shim_threaded)
        snprintf(place, sizeof place, "in thread %s", format_spell_thread(series->thread, thread));
    else if (reading->anchor)
        snprintf(place, sizeof place, "after call %" PRIu64, reading->anchor);
    note_difference("rank %d reads %s %s than it did, first %s; the replay goes on",
                    script->file->rank, format_sources[series->source].name, how, place);
}

/* A rank that did not exit was cut off, and may have been about to read. */
static bool is_past_the_end(void)
{
    const RankStatus *recorded = &script->file->status;
    return recorded->ending.kind != ENDING_EXIT &&
           (shim.status->calls >= recorded->calls || shim_thread_has_company);
}

static void give_recorded(Lane *lane, Reading *reading, const Reading *recorded)
{
    bool was_ahead = lane->is_ahead;
    lane->is_ahead = false;
    lane->stopped_reads = 0;
    for (int i = 0; i < format_sources[lane->series.source].fields; i++) {
        bool is_behind = was_ahead && recorded->fields[i] < lane->given[i];
        reading->fields[i] = is_behind ? lane->given[i] : recorded->fields[i];
        lane->is_ahead |= is_behind;
    }
}

static void lose_patience(Lane *lane)
{
    int64_t now = (int64_t)base_now(CLOCK_MONOTONIC);
    if (lane->stopped_reads++ == 0)
        lane->stopped_since = now;
    lane->is_unbound =
        lane->stopped_reads >= PATIENCE_READS && now - lane->stopped_since > PATIENCE_NANOSECONDS;
}

static int64_t wrapping_sum(int64_t a, int64_t b, int64_t less)
{
    return (int64_t)((uint64_t)a + (uint64_t)b - (uint64_t)less);
}

/* Time goes on at its real pace from the latest read. Positive doubles are in the order of their
 * bits, so MPI_Wtime's can be bounded like any other field. */
static void give_made_up(Lane *lane, Reading *reading, const Reading *next)
{
    int count = format_sources[lane->series.source].fields;
    int64_t *fields = reading->fields;
    if (lane->has_read)
        for (int i = 0; i < count; i++)
            fields[i] = wrapping_sum(lane->given[i], fields[i], lane->real[i]);
    else
        fields[0] = wrapping_sum(fields[0], replay_deadline_lead(&lane->series), 0);
    if (lane->series.source == SOURCE_WTIME)
        format_reading_set_seconds(reading, (double)MAX(fields[WTIME_NANOSECONDS], 0) / 1e9);

    bool is_bound = next && !lane->is_unbound;
    if (is_bound && fields[0] >= next->fields[0])
        lose_patience(lane);
    for (int i = 0; i < count; i++) {
        if (is_bound)
            fields[i] = MIN(fields[i], next->fields[i]);
        if (lane->has_read)
            fields[i] = MAX(fields[i], lane->given[i]);
    }
    lane->is_ahead = true;
}

static void give_time(Lane *lane, Reading *reading, const Reading *next, bool is_due)
{
    size_t size = (size_t)format_sources[lane->series.source].fields * sizeof(int64_t);
    int64_t real[READING_FIELDS];
    memcpy(real, reading->fields, size);
    if (is_due)
        give_recorded(lane, reading, next);
    else
        give_made_up(lane, reading, next);
    memcpy(lane->real, real, size);
    memcpy(lane->given, reading->fields, size);
    lane->has_read = true;
    replay_deadline_note_lead(&lane->series, wrapping_sum(lane->given[0], 0, lane->real[0]));
}

/* A signal handler that has interrupted malloc may make a series' first read. */
static Lane *new_lane(void)
{
    static Lane pool[1024];
    static atomic_size_t used;
    size_t index = used++;
    return index < COUNT_OF(pool) ? &pool[index] : replay_series_map(sizeof(Lane));
}

static Lane *lane_of(const Series *series)
{
    Lane *lane = lanes;
    while (lane && !format_series_equal(&lane->series, series))
        lane = lane->next;
    if (!lane) {
        lane = new_lane();
        *lane = (Lane){.next = lanes, .series = *series};
        lanes = lane;
    }
    if (lane->script != script) {
        lane->script = script;
        lane->track = replay_series_find(&lane->script->tracks, series);
    }
    return lane;
}

static void follow(const RankFile *file)
{
    if (!format_meta_number(&file->meta, "clocks", 0)) {
        shim_clock_is_off = true;
        return;
    }
    Script *new_script = base_alloc(1, sizeof *new_script);
    new_script->file = file;
    replay_series_index(&new_script->tracks, file);
    script = new_script;
}

static void follow_guess(void)
{
    const RankFile *file = is_rank ? NULL : replay_clock_guess_file();
    if (file)
        follow(file);
}

static pthread_once_t guessed = PTHREAD_ONCE_INIT;

void shim_side_read(Reading *reading, bool is_housekeeping)
{
    if (UNLIKELY(!script)) {
        pthread_once(&guessed, follow_guess);
        if (!script)
            return;
    }
    if (is_housekeeping) {
        int64_t lead = replay_deadline_lead(&reading->series);
        reading->fields[0] = wrapping_sum(reading->fields[0], lead, 0);
        replay_deadline_note_lead(&reading->series, lead);
        return;
    }

    Lane *lane = lane_of(&reading->series);
    Track *track = is_over ? NULL : lane->track;
    const Reading *next;
    for (; (next = replay_series_peek(track)) && next->anchor < reading->anchor;
         replay_series_pass(track))
        note_count(next, "less often");

    bool is_entropy = format_sources[reading->series.source].fields == 0;
    bool is_due =
        next && next->anchor == reading->anchor && (!is_entropy || next->size == reading->size);
    if (!is_due && !is_over && (next || !is_past_the_end()))
        note_count(reading, "more often");
    if (!is_entropy)
        give_time(lane, reading, next, is_due);
    else if (is_due)
        memcpy(reading->entropy, next->entropy, reading->size);
    if (is_due)
        replay_series_pass(track);
}

/* Its track may be half way through a block. */
void shim_side_abandon_read(void)
{
    base_scratch_lend(NULL, 0);
    if (script && !atomic_exchange(&is_over, true))
        note_difference("rank %d jumped out of a read of the clock, and later reads are not as "
                        "recorded; the replay goes on",
                        script->file->rank);
}

/* The record has nothing of a child, but its clocks must go on from its parent's. */
static void on_fork(void)
{
    is_over = true;
}

static bool has_early_readings(void)
{
    for (size_t i = 0; i < script->tracks.capacity; i++) {
        const Track *track = script->tracks.entries[i].pointer;
        if (track && track->series.thread == 0 && track->is_early)
            return true;
    }
    return false;
}

void replay_clock_open(const RankFile *file)
{
    is_rank = true;
    pthread_once(&guessed, follow_guess);
    pthread_atfork(NULL, NULL, on_fork);
    const Script *guess = script;
    if (!guess || guess->file->rank != file->rank) {
        differs = is_described = false;
        follow(file);
        if (script && (guess || has_early_readings()))
            note_difference(
                "rank %d has not been given the clocks and entropy that it read before MPI_Init; "
                "the replay goes on\n  That takes the recorded program, and its rank in a variable "
                "such as PMI_RANK.",
                file->rank);
    }
    report_difference();
}

void replay_clock_close(void)
{
    if (atomic_exchange(&is_over, true) || !script ||
        script->file->status.ending.kind != ENDING_EXIT)
        return;
    for (size_t i = 0; i < script->tracks.capacity && !differs; i++) {
        const Track *track = script->tracks.entries[i].pointer;
        if (track && track->left)
            note_difference("rank %d has read %s less often than it did", script->file->rank,
                            format_sources[track->series.source].name);
    }
}
