#include "libreplay/os/clock.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "libbase/table.h"
#include "libformat/describe.h"
#include "libbase/scratch.h"
#include "libreplay/os/answer.h"
#include "libreplay/os/deadline.h"
#include "libreplay/os/series.h"
#include "libreplay/os/sync.h"
#include "libshim/core/serial.h"
#include "libshim/files/guard.h"
#include "libshim/files/state.h"
#include "libshim/os/answer.h"
#include "libshim/os/clock.h"
#include "libshim/os/cycles.h"
#include "libshim/core/dispatch.h"
#include "libbase/now.h"
#include "libshim/os/machine.h"

/* Extra reads stop at the next recorded time, so that it can still be given. A program that goes on
 * reading that same time for this long, and this often, is waiting for it to pass. */
enum { PATIENCE_NANOSECONDS = 1000000000, PATIENCE_READS = 4 };

typedef struct {
    const RankFile *file;
    Map tracks;
    bool has_cycles;
} ClockLog;

/* One series as its thread has been given it. */
typedef struct SeriesState {
    struct SeriesState *next;
    Series series;
    const ClockLog *log; /* where `track` is from */
    Track *track;
    bool has_read;
    bool is_ahead;   /* `given` is made up, and so may be later than the next recorded reading */
    bool is_unbound; /* extra reads no longer stop at that reading */
    int64_t given[READING_FIELDS], real[READING_FIELDS]; /* at the latest read */
    int64_t stopped_reads, stopped_since;
} SeriesState;

static struct {
    const ClockLog *_Atomic log; /* NULL while the rank is unknown */
    pthread_once_t guessed;
    int answered_rank; /* whose answers are loaded, plus 1 */
    atomic_bool is_rank, is_over;

    /* The first difference from the record. It is kept until the process proves to be a rank. */
    char difference[512];
    atomic_bool differs, is_described, is_reported;

    SeriesState pool[1024];
    atomic_size_t pool_used;
} clocks;

static _Thread_local SeriesState *own_series;

static void report_difference(void)
{
    if (clocks.is_rank && clocks.is_described && !atomic_exchange(&clocks.is_reported, true))
        replay_clock_caveat(clocks.difference);
}

static __attribute__((format(printf, 1, 2))) void note_difference(const char *format, ...)
{
    if (atomic_exchange(&clocks.differs, true))
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(clocks.difference, sizeof clocks.difference, format, arguments);
    va_end(arguments);
    clocks.is_described = true;
    report_difference();
}

void replay_clock_doubt(const char *what)
{
    note_difference("rank %d: %s", clocks.answered_rank - 1, what);
}

static void note_count(const Reading *reading, const char *how)
{
    if (clocks.differs)
        return;
    const Series *series = &reading->series;
    char thread[THREAD_TEXT_SIZE];
    char place[2 * THREAD_TEXT_SIZE] = "before MPI_Init";
    if (series->thread || shim.threaded)
        snprintf(place, sizeof place, "in thread %s", format_spell_thread(series->thread, thread));
    else if (reading->anchor)
        snprintf(place, sizeof place, "after call %" PRIu64, reading->anchor);
    note_difference("rank %d reads %s %s than it did, first %s; the replay goes on",
                    clocks.log->file->rank, format_sources[series->source].name, how, place);
}

/* A rank that did not exit was cut off, and may have been about to read. */
static bool is_past_the_end(void)
{
    const RankStatus *recorded = &clocks.log->file->status;
    return recorded->ending.kind != ENDING_EXIT &&
           (shim.status->calls >= recorded->calls || shim.has_threads);
}

/* How many of a reading's fields only ever rise. */
static int rising_fields(const Series *series)
{
    return series->source == SOURCE_CYCLES ? CYCLES_PROCESSOR
                                           : format_sources[series->source].fields;
}

static void give_recorded(SeriesState *state, Reading *reading, const Reading *recorded)
{
    bool was_ahead = state->is_ahead;
    state->is_ahead = false;
    state->stopped_reads = 0;
    for (int i = 0; i < format_sources[state->series.source].fields; i++) {
        bool is_behind =
            was_ahead && i < rising_fields(&state->series) && recorded->fields[i] < state->given[i];
        reading->fields[i] = is_behind ? state->given[i] : recorded->fields[i];
        state->is_ahead |= is_behind;
    }
}

static void lose_patience(SeriesState *state)
{
    int64_t now = (int64_t)base_now(CLOCK_MONOTONIC);
    if (state->stopped_reads++ == 0)
        state->stopped_since = now;
    state->is_unbound =
        state->stopped_reads >= PATIENCE_READS && now - state->stopped_since > PATIENCE_NANOSECONDS;
}

static int64_t wrapping_sum(int64_t a, int64_t b, int64_t less)
{
    return (int64_t)((uint64_t)a + (uint64_t)b - (uint64_t)less);
}

/* Time goes on at its real pace from the latest read. Positive doubles are in the order of their
 * bits, so MPI_Wtime's can be bounded like any other field. */
static void give_made_up(SeriesState *state, Reading *reading, const Reading *next)
{
    int count = rising_fields(&state->series);
    int64_t *fields = reading->fields;
    if (state->has_read)
        for (int i = 0; i < count; i++)
            fields[i] = wrapping_sum(state->given[i], fields[i], state->real[i]);
    else
        fields[0] = wrapping_sum(fields[0], replay_deadline_lead(&state->series), 0);
    if (state->series.source == SOURCE_WTIME)
        format_reading_set_seconds(reading, (double)MAX(fields[WTIME_NANOSECONDS], 0) / 1e9);

    bool is_bound = next && !state->is_unbound;
    if (is_bound && fields[0] >= next->fields[0])
        lose_patience(state);
    for (int i = 0; i < count; i++) {
        if (is_bound)
            fields[i] = MIN(fields[i], next->fields[i]);
        if (state->has_read)
            fields[i] = MAX(fields[i], state->given[i]);
    }
    state->is_ahead = true;
}

static void give_time(SeriesState *state, Reading *reading, const Reading *next, bool is_due)
{
    size_t size = (size_t)format_sources[state->series.source].fields * sizeof(int64_t);
    int64_t real[READING_FIELDS];
    memcpy(real, reading->fields, size);
    if (is_due)
        give_recorded(state, reading, next);
    else
        give_made_up(state, reading, next);
    memcpy(state->real, real, size);
    memcpy(state->given, reading->fields, size);
    state->has_read = true;
    replay_deadline_note_lead(&state->series, wrapping_sum(state->given[0], 0, state->real[0]));
}

/* A signal handler that has interrupted malloc may make a series' first read. */
static SeriesState *new_state(void)
{
    size_t index = clocks.pool_used++;
    return index < COUNT_OF(clocks.pool) ? &clocks.pool[index] : base_pages(sizeof(SeriesState));
}

static SeriesState *state_of(const Series *series)
{
    SeriesState *state = own_series;
    while (state && !format_series_equal(&state->series, series))
        state = state->next;
    if (!state) {
        state = new_state();
        *state = (SeriesState){.next = own_series, .series = *series};
        own_series = state;
    }
    if (state->log != clocks.log) {
        state->log = clocks.log;
        state->track = replay_series_find(&state->log->tracks, series);
    }
    return state;
}

static void follow(const RankFile *file)
{
    Module program = {0};
    shim_module_program(&program);
    shim_files.is_rebuilt =
        strcmp(program.build_id, format_meta_get(&file->meta, "build_id", "")) != 0;
    shim_files.is_alone = format_meta_get(&file->meta, "extract", NULL);
    if (clocks.answered_rank != file->rank + 1) {
        replay_answers_load(file);
        replay_sync_load(file, shim_files.is_rebuilt);
    }
    clocks.answered_rank = file->rank + 1;
    if (!format_meta_number(&file->meta, "clocks", 0)) {
        shim_clock_is_off = true;
        return;
    }
    ClockLog *new_log = base_alloc(1, sizeof *new_log);
    new_log->file = file;
    new_log->has_cycles = format_meta_number(&file->meta, "cycles", 0);
    replay_series_index(&new_log->tracks, file);
    clocks.log = new_log;
}

static void follow_guess(void)
{
    const RankFile *file = clocks.is_rank ? NULL : replay_clock_guess_file();
    if (!file)
        return;
    follow(file);
    shim_guard_rank();
}

/* A question may come from inside malloc or the loader, where the record could not be opened. */
__attribute__((constructor)) void shim_side_answers_start(void)
{
    shim_thread.in_clock = true;
    pthread_once(&clocks.guessed, follow_guess);
    shim_thread.in_clock = false;
    if (clocks.log && clocks.log->has_cycles)
        shim_cycles_patch();
    shim_serial_update_modules();
}

bool shim_side_read_cycles_quickly(int64_t count, int64_t processor)
{
    (void)count;
    (void)processor;
    return clocks.log && !clocks.log->has_cycles;
}

void shim_side_read(Reading *reading, bool is_housekeeping)
{
    if (UNLIKELY(!clocks.log)) {
        pthread_once(&clocks.guessed, follow_guess);
        if (!clocks.log)
            return;
    }
    if (reading->series.source == SOURCE_CYCLES && !clocks.log->has_cycles)
        return;
    if (is_housekeeping) {
        int64_t lead = replay_deadline_lead(&reading->series);
        reading->fields[0] = wrapping_sum(reading->fields[0], lead, 0);
        replay_deadline_note_lead(&reading->series, lead);
        return;
    }

    SeriesState *state = state_of(&reading->series);
    Track *track = clocks.is_over ? NULL : state->track;
    const Reading *next;
    for (; (next = replay_series_peek(track)) && next->anchor < reading->anchor;
         replay_series_pass(track))
        note_count(next, "less often");

    bool is_entropy = format_sources[reading->series.source].fields == 0;
    bool is_due =
        next && next->anchor == reading->anchor && (!is_entropy || next->size == reading->size);
    if (!is_due && !clocks.is_over && (next || !is_past_the_end()))
        note_count(reading, "more often");
    if (!is_entropy)
        give_time(state, reading, next, is_due);
    else if (is_due)
        memcpy(reading->entropy, next->entropy, reading->size);
    if (is_due)
        replay_series_pass(track);
}

/* Its track may be half way through a block. */
void shim_side_abandon_read(void)
{
    base_scratch_lend(NULL, 0);
    if (clocks.log && !atomic_exchange(&clocks.is_over, true))
        note_difference("rank %d jumped out of a read of the clock, and later reads are not as "
                        "recorded; the replay goes on",
                        clocks.log->file->rank);
}

/* The record has nothing of a child, but its clocks must go on from its parent's. */
static void on_fork(void)
{
    clocks.is_over = true;
    shim_answers_are_on = false;
}

static bool has_early_readings(void)
{
    for (size_t i = 0; i < clocks.log->tracks.capacity; i++) {
        const Track *track = clocks.log->tracks.entries[i].pointer;
        if (track && track->series.thread == 0 && track->is_early)
            return true;
    }
    return false;
}

/* What the recording could not patch either has a caveat of its own. */
static void note_unpatched(const char *module, unsigned count)
{
    const RankFile *file = clocks.log->file;
    unsigned long recorded = 0;
    for (const char *entry = NULL; (entry = format_meta_next(&file->meta, "unpatched", entry));)
        recorded = MAX(recorded, strtoul(entry, NULL, 10));
    if (count > recorded)
        note_difference("rank %d gets the real cycle counter at %u place%s in %s; the replay goes "
                        "on\n  If a breakpoint is there, set it once the program has started.",
                        file->rank, count, count == 1 ? "" : "s", module);
}

void replay_clock_open(const RankFile *file)
{
    clocks.is_rank = true;
    pthread_once(&clocks.guessed, follow_guess);
    pthread_atfork(NULL, NULL, on_fork);
    const ClockLog *guess = clocks.log;
    if (!guess || guess->file->rank != file->rank) {
        clocks.differs = clocks.is_described = false;
        follow(file);
        if (clocks.log && (guess || has_early_readings()))
            note_difference(
                "rank %d has not been given the clocks and entropy that it read before MPI_Init; "
                "the replay goes on\n  That takes the recorded program, and its rank in a variable "
                "such as PMI_RANK.",
                file->rank);
    }
    if (clocks.log && clocks.log->has_cycles && shim_cycles_patch())
        shim_cycles_watch_unpatched(note_unpatched);
    report_difference();
}

void replay_clock_close(void)
{
    if (atomic_exchange(&clocks.is_over, true) || !clocks.log ||
        clocks.log->file->status.ending.kind != ENDING_EXIT)
        return;
    for (size_t i = 0; i < clocks.log->tracks.capacity && !clocks.differs; i++) {
        const Track *track = clocks.log->tracks.entries[i].pointer;
        if (track && track->left)
            note_difference("rank %d has read %s less often than it did", clocks.log->file->rank,
                            format_sources[track->series.source].name);
    }
}
