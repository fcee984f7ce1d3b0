/* Readings of clocks and entropy, and the events of STREAM_CLOCKS that hold them.
 *
 * The readings of one clock by one thread make a series. An event holds a reading's differences
 * from the one before in its series, so a series can be decoded without the others.
 */
#ifndef LIBFORMAT_READING_H
#define LIBFORMAT_READING_H

#include "libformat/cursor.h"
#include "libbase/map.h"
#include "libformat/source.h"

typedef struct {
    const char *name;
    int fields;
    int64_t unit;
} SourceInfo;

extern const SourceInfo format_sources[SOURCE_COUNT];

enum { READING_FIELDS = 16 };

/* MPI_Wtime's fields: the time in whole nanoseconds, and the bits of the double. */
enum { WTIME_NANOSECONDS, WTIME_BITS };

/* The cycle counter's fields. The second is what the thread's latest rdtscp put in %ecx. */
enum { CYCLES_COUNT, CYCLES_PROCESSOR };

typedef struct {
    uint64_t thread;
    uint16_t source;
    int32_t clock; /* clock_gettime's clock or getrusage's subject; otherwise 0 */
} Series;

typedef struct {
    Series series;
    uint64_t anchor; /* its thread's latest MPI call: see ShimThread.anchor */
    int64_t fields[READING_FIELDS];
    uint8_t *entropy;
    size_t size; /* of the entropy: from 1 to MODEL_MAX_BLOB */
} Reading;

/* A reading as format_stream_append_with takes it. */
typedef struct {
    Event event;
    uint64_t value;
    const uint8_t *blob;
    uint8_t room[READING_FIELDS * VARINT_MAX];
} PackedReading;

static inline bool format_series_equal(const Series *a, const Series *b)
{
    return a->source == b->source && a->clock == b->clock && a->thread == b->thread;
}

/* With the thread, a series' key in a Map. */
static inline uint64_t format_series_key(const Series *series)
{
    return base_pair(series->source, series->clock);
}

static inline Series format_series_of(const Event *event)
{
    return (Series){(uint64_t)event->comm << 32 | (uint32_t)event->peer, event->call, event->index};
}

/* An event's tag holds a double's sign and exponent, and above them what its seq has no room for.
 */
enum { SCALE_BITS = 12, SEQ_BITS = 31 };

/* The event for a reading whose anchor is `calls` higher than that of the one before. */
HOT Event format_reading_event(const Series *series, uint64_t calls, uint8_t flags)
{
    return (Event){.kind = EVENT_CLOCK,
                   .flags = flags,
                   .call = series->source,
                   .comm = (uint32_t)(series->thread >> 32),
                   .peer = (int32_t)series->thread,
                   .tag = (int32_t)(calls >> SEQ_BITS << SCALE_BITS),
                   .index = series->clock,
                   .seq = (int32_t)(calls & INT32_MAX)};
}

/* Sets both of MPI_Wtime's fields. */
void format_reading_set_seconds(Reading *reading, double seconds);
double format_reading_seconds(const Reading *reading);

/* Packs `reading` against `last`, and then makes `last` equal to it. If `last` belongs to another
 * series, or is zeroed, the event stands alone. */
void format_reading_pack(Reading *last, const Reading *reading, PackedReading *packed);

/* Turns `reading` from the one before in the event's series into the event's own. Its entropy
 * points into the blob. The event must be one that format_readings_next has accepted. */
void format_reading_unpack(Reading *reading, const Event *event, uint64_t value,
                           const uint8_t *blob);

/* A walk through all of a rank's readings, in the order in which they were made. */
typedef struct {
    Cursor *cursor;
    Map latest; /* a Reading for each series */
    bool corrupt;
} Readings;

void format_readings_open(Readings *readings, const RankFile *file);
void format_readings_open_answers(Readings *readings, const RankFile *file); /* see answer.h */
void format_readings_close(Readings *readings);

/* NULL at the end. The reading lasts until the next call. */
const Reading *format_readings_next(Readings *readings);

#endif
