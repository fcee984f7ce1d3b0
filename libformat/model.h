/* A stretch of events, stored as its surprises.
 *
 * Each distinct event is a symbol. An event is predicted to be whatever followed its predecessor
 * last time, and a run counts how often in a row that held. A loop that repeats itself therefore
 * takes the same few runs however long it lasts. Walking from symbol 0, and taking each symbol's
 * runs in order, gives the events back.
 *
 * This layout is the tail's, so it is part of the record format. One store commits an event: to
 * the count of a run, or to run_count. Whatever the event refers to is in place before that.
 */
#ifndef LIBFORMAT_MODEL_H
#define LIBFORMAT_MODEL_H

#include "libformat/event.h"

enum {
    MODEL_SYMBOLS = 4096,
    MODEL_RUNS = 16384,
    MODEL_VALUE_BYTES = 65536,
    MODEL_MAX_BLOB = 16384,
};

typedef struct {
    uint16_t context; /* the symbol before */
    uint16_t symbol;
    uint32_t count;
} Run;

typedef struct {
    uint32_t sequence;     /* the number of blocks that its stream had when this one was begun */
    uint32_t symbol_count; /* counts symbol 0, which is all zeros and stands for the start */
    uint32_t run_count;
    uint32_t value_bytes;
    Event symbols[MODEL_SYMBOLS];
    Run runs[MODEL_RUNS];
    uint8_t values[MODEL_VALUE_BYTES]; /* in event order: a value as a varint, then any blob */
} Model;

#endif
