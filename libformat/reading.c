#include "libformat/reading.h"

#include <stdlib.h>
#include <string.h>

const SourceInfo format_sources[SOURCE_COUNT] = {
#define SOURCE(id, name, fields, unit, note) {name, fields, unit},
#define DETECTED(name, note)
#define INVISIBLE(name, note)
#include "libformat/sources.def"
};

enum { FRACTION_BITS = 52 };

/* A double is its significand over 2 to the power of (UNIT_SCALE - scale). */
enum { UNIT_SCALE = 1075, LEAST_SHIFT = 20, MOST_SHIFT = 90 };

static const uint64_t LEADING_ONE = (uint64_t)1 << FRACTION_BITS;

typedef unsigned __int128 Wide;

/* 0 unless the double is positive and its nanoseconds fit a field. */
static unsigned shift_of(uint64_t scale)
{
    uint64_t shift = UNIT_SCALE - scale;
    return shift >= LEAST_SHIFT && shift <= MOST_SHIFT ? (unsigned)shift : 0;
}

/* MPI_Wtime is made from whole nanoseconds, so they predict its bits to within a rounding. The
 * arithmetic is in integers, because the program may change the rounding mode. */
static uint64_t predict_bits(uint64_t scale, int64_t nanoseconds)
{
    unsigned shift = shift_of(scale);
    uint64_t bits = scale << FRACTION_BITS;
    if (shift)
        bits += (uint64_t)((((Wide)nanoseconds << shift) + BILLION / 2) / BILLION) - LEADING_ONE;
    return bits;
}

void format_reading_set_seconds(Reading *reading, double seconds)
{
    uint64_t bits;
    memcpy(&bits, &seconds, sizeof bits);
    unsigned shift = shift_of(bits >> FRACTION_BITS);
    Wide scaled = (Wide)(bits % LEADING_ONE + LEADING_ONE) * BILLION;
    reading->fields[WTIME_NANOSECONDS] = shift ? (int64_t)(((scaled >> (shift - 1)) + 1) >> 1) : 0;
    reading->fields[WTIME_BITS] = (int64_t)bits;
}

double format_reading_seconds(const Reading *reading)
{
    double seconds;
    memcpy(&seconds, &reading->fields[WTIME_BITS], sizeof seconds);
    return seconds;
}

static uint64_t take_difference(Reading *last, const Reading *reading, int field)
{
    uint64_t difference = (uint64_t)reading->fields[field] - (uint64_t)last->fields[field];
    last->fields[field] = reading->fields[field];
    return base_zigzag(difference);
}

static void add_difference(Reading *reading, int field, uint64_t difference)
{
    reading->fields[field] =
        (int64_t)((uint64_t)reading->fields[field] + base_unzigzag(difference));
}

/* Zeros at the end are left out. */
static void pack_other_fields(Reading *last, const Reading *reading, PackedReading *packed)
{
    uint8_t *out = packed->room;
    for (int i = 1; i < format_sources[reading->series.source].fields; i++) {
        uint64_t difference = take_difference(last, reading, i);
        out = base_varint_put(out, difference);
        if (difference)
            packed->event.bytes = out - packed->room;
    }
    packed->event.flags |= FLAG_BLOB;
}

void format_reading_pack(Reading *last, const Reading *reading, PackedReading *packed)
{
    const Series *series = &reading->series;
    if (UNLIKELY(!format_series_equal(&last->series, series)))
        *last = (Reading){.series = *series};
    bool stands_alone = last->anchor == 0 && last->fields[0] == 0 && last->fields[1] == 0;
    if (UNLIKELY(stands_alone))
        memset(last->fields, 0, sizeof last->fields);
    uint64_t calls = reading->anchor - last->anchor;
    last->anchor = reading->anchor;

    Event *event = &packed->event;
    *event = format_reading_event(series, calls, stands_alone ? FLAG_DIRECT : 0);
    int fields = format_sources[series->source].fields;
    if (fields == 0) {
        event->flags |= FLAG_BLOB;
        event->bytes = (int64_t)reading->size;
        packed->value = 0;
        packed->blob = reading->entropy;
        return;
    }
    event->flags |= FLAG_VALUE;
    packed->value = take_difference(last, reading, 0);
    packed->blob = packed->room;
    if (series->source == SOURCE_WTIME) {
        uint64_t bits = (uint64_t)reading->fields[WTIME_BITS];
        event->tag |= (int32_t)(bits >> FRACTION_BITS);
        event->bytes = (int64_t)(bits - predict_bits(bits >> FRACTION_BITS, reading->fields[0]));
    } else if (fields > 1) {
        pack_other_fields(last, reading, packed);
    }
}

static bool is_valid(const Event *event)
{
    if (event->kind != EVENT_CLOCK || event->call >= SOURCE_COUNT)
        return false;
    int fields = format_sources[event->call].fields;
    bool has_blob = fields != 1 && event->call != SOURCE_WTIME;
    return (event->flags & ~FLAG_DIRECT) ==
           ((fields ? FLAG_VALUE : 0) | (has_blob ? FLAG_BLOB : 0));
}

void format_reading_unpack(Reading *reading, const Event *event, uint64_t value,
                           const uint8_t *blob)
{
    if (event->flags & FLAG_DIRECT)
        *reading = (Reading){0};
    reading->series = format_series_of(event);
    uint64_t tag = (uint32_t)event->tag;
    reading->anchor += (tag >> SCALE_BITS << SEQ_BITS) + (uint32_t)event->seq;
    int fields = format_sources[event->call].fields;
    if (fields == 0) {
        reading->entropy = (uint8_t *)blob;
        reading->size = (size_t)event->bytes;
        return;
    }
    add_difference(reading, 0, value);
    if (event->call == SOURCE_WTIME) {
        uint64_t predicted = predict_bits(tag % (1 << SCALE_BITS), reading->fields[0]);
        reading->fields[WTIME_BITS] = (int64_t)(predicted + (uint64_t)event->bytes);
    } else if (fields > 1) {
        Bytes in = {blob, blob + event->bytes, false};
        for (int i = 1; i < fields && in.at < in.end; i++)
            add_difference(reading, i, base_varint_get(&in));
    }
}

void format_readings_open(Readings *readings, const RankFile *file)
{
    *readings = (Readings){.cursor = format_cursor_open(file, STREAM_CLOCKS)};
}

void format_readings_open_answers(Readings *readings, const RankFile *file)
{
    *readings = (Readings){.cursor = format_cursor_open(file, STREAM_ANSWERS)};
}

void format_readings_close(Readings *readings)
{
    for (size_t i = 0; i < readings->latest.capacity; i++)
        free(readings->latest.entries[i].pointer);
    base_map_clear(&readings->latest);
    format_cursor_close(readings->cursor);
}

const Reading *format_readings_next(Readings *readings)
{
    Cursor *cursor = readings->cursor;
    const Event *event = format_cursor_next(cursor);
    if (!event || !is_valid(event)) {
        readings->corrupt = event || cursor->corrupt;
        return NULL;
    }
    Series series = format_series_of(event);
    MapEntry *entry = base_map_put(&readings->latest, series.thread, format_series_key(&series));
    if (!entry->pointer)
        entry->pointer = base_alloc(1, sizeof(Reading));
    format_reading_unpack(entry->pointer, event, cursor->value, cursor->blob);
    return entry->pointer;
}
