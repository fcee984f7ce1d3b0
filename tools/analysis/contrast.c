#include "tools/analysis/contrast.h"

#include <stdlib.h>
#include <string.h>

#include "libformat/describe.h"
#include "tools/util/terminal.h"

static bool streams_equal(const RankFile files[RUNS], BlockType stream)
{
    Cursor *good = format_cursor_open(&files[GOOD], stream);
    Cursor *bad = format_cursor_open(&files[BAD], stream);
    const Event *a;
    const Event *b;
    do {
        a = format_cursor_next(good);
        b = format_cursor_next(bad);
    } while (a && b && format_event_equal(a, b) &&
             (!format_event_has_value(a) || good->value == bad->value) &&
             (!(a->flags & FLAG_BLOB) || memcmp(good->blob, bad->blob, (size_t)a->bytes) == 0));
    format_cursor_close(good);
    format_cursor_close(bad);
    return !a && !b;
}

static bool are_set_alike(const RankFile files[RUNS], const char *key)
{
    return format_meta_number(&files[GOOD].meta, key, 0) ==
           format_meta_number(&files[BAD].meta, key, 0);
}

/* A bit for each kind of event to compare. When the recorder learns a match, or stops logging
 * sends, depends on timing alone; and its options decide which data it checks. */
static uint32_t comparable_kinds(const RankFile files[RUNS])
{
    uint32_t kinds = ((1U << EVENT_MATCH) - 1) & ~(1U << EVENT_SEND);
    kinds |= 1U << EVENT_ERROR | 1U << EVENT_COMM | 1U << EVENT_MEMBERS | 1U << EVENT_THREAD |
             1U << EVENT_TICKET;
    if (!are_set_alike(files, "verify"))
        return kinds;
    if (format_meta_number(&files[BAD].meta, "verify", 0))
        kinds |= 1U << EVENT_SEND;
    return are_set_alike(files, "reductions") ? kinds | 1U << EVENT_RESULT : kinds;
}

/* Adds the polls that failed on the way to `polls`, and leaves them out of the step. */
static bool next_step(History *history, uint32_t kinds, Step *step, uint64_t *polls)
{
    while (format_history_next(history, step)) {
        if (step->event.kind == EVENT_POLLS || step->event.flags & FLAG_POLLED) {
            *polls += step->value;
            step->value = 0;
            step->event.flags &= (uint8_t)~FLAG_POLLED;
        }
        /* Format 1 has only the checksum of verified data. */
        if (step->event.flags & FLAG_VALUE) {
            step->value = format_event_checksum(&step->event, step->value);
            step->event.flags &= (uint8_t)~FLAG_BLOB;
            step->event.bytes = step->event.kind == EVENT_RESULT ? 0 : step->event.bytes;
        }
        if (step->event.kind < EVENT_KINDS && kinds >> step->event.kind & 1)
            return true;
    }
    return false;
}

static void compare_calls(const RankFile files[RUNS], int rank, Contrast *contrast)
{
    uint32_t kinds = comparable_kinds(files);
    History histories[RUNS];
    Step steps[RUNS];
    bool more[RUNS];
    uint64_t polls[RUNS] = {0};
    for (int run = 0; run < RUNS; run++)
        format_history_open(&histories[run], &files[run]);
    do {
        contrast->polls[rank] |= polls[GOOD] != polls[BAD];
        for (int run = 0; run < RUNS; run++)
            more[run] = next_step(&histories[run], kinds, &steps[run], &polls[run]);
    } while (more[GOOD] && more[BAD] && format_event_equal(&steps[GOOD].event, &steps[BAD].event) &&
             steps[GOOD].value == steps[BAD].value);

    bool is_first = (more[GOOD] || more[BAD]) && contrast->rank < 0;
    for (int run = 0; run < RUNS; run++) {
        if (is_first) {
            contrast->rank = rank;
            contrast->positions[run] =
                more[run] ? steps[run].position : histories[run].cursor->count;
            contrast->events[run] = more[run] ? format_describe_step_with_call(&steps[run]) : NULL;
        }
        format_history_close(&histories[run]);
    }
}

static void compare_rank(const RankFile files[RUNS], int rank, Contrast *contrast)
{
    const RankStatus *good = &files[GOOD].status;
    const RankStatus *bad = &files[BAD].status;
    contrast->endings[rank] = good->ending.kind != bad->ending.kind ||
                              good->ending.code != bad->ending.code ||
                              good->finalized != bad->finalized;
    contrast->polls[rank] = good->polls != bad->polls;
    contrast->clocks[rank] = !streams_equal(files, STREAM_CLOCKS);
    contrast->failed_polls[GOOD] += good->polls;
    contrast->failed_polls[BAD] += bad->polls;
    if (good->calls == bad->calls && good->digest == bad->digest &&
        streams_equal(files, STREAM_CALLS))
        return;
    contrast->identical = false;
    compare_calls(files, rank, contrast);
}

bool analysis_contrast_find(const Record records[RUNS], Contrast *contrast)
{
    size_t size = (size_t)records[BAD].size;
    *contrast = (Contrast){.identical = true,
                           .rank = -1,
                           .endings = base_alloc(size, sizeof(bool)),
                           .polls = base_alloc(size, sizeof(bool)),
                           .clocks = base_alloc(size, sizeof(bool))};
    bool whole = true;
    for (int rank = 0; rank < (int)size && whole; rank++) {
        tool_progress("comparing", (uint64_t)rank, size);
        RankFile files[RUNS];
        for (int run = 0; run < RUNS; run++) {
            format_record_open_rank(&records[run], rank, &files[run]);
            if (files[run].damage != DAMAGE_NONE) {
                tool_progress_end();
                base_remark("%s", files[run].problem);
                whole = false;
            }
        }
        if (whole)
            compare_rank(files, rank, contrast);
        format_rank_close(&files[GOOD]);
        format_rank_close(&files[BAD]);
    }
    tool_progress_end();
    return whole;
}

void analysis_contrast_free(Contrast *contrast)
{
    free(contrast->events[GOOD]);
    free(contrast->events[BAD]);
    free(contrast->endings);
    free(contrast->polls);
    free(contrast->clocks);
}
