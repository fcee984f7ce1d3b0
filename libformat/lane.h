/* A lane: the part of the tail where one thread logs its events (sync.h), with no lock.
 *
 * The tail grows by a lane for each thread that lives at once. One store commits an event, to
 * `end`, and a later one its step. A full lane is written as a block, and then emptied by one store
 * to `start`. Threads may be many and short, so the last piece of each goes into a lane that they
 * share, the batch. This layout is part of the record format.
 */
#ifndef LIBFORMAT_LANE_H
#define LIBFORMAT_LANE_H

#include "libformat/block.h"

#define LANE_MAGIC "MPRRLANE"

enum { LANE_SIZE = 32 << 10, LANE_LIMIT = 1 << 20 };

typedef enum {
    PIECE_NONE,
    PIECE_LIVE,
    PIECE_LAST,  /* its thread has ended */
    PIECE_BATCH, /* only in a lane, whose bytes are whole pieces */
} PieceState;

/* A piece is this and then the bytes of the thread's stream from `start` to `end`. */
typedef struct {
    uint32_t state, series;
    uint64_t thread, steps, start, end;
} PieceHead;

typedef struct {
    PieceHead head;
    uint8_t bytes[LANE_SIZE - sizeof(PieceHead) - 8];
    char magic[8]; /* a copy that was not finished has zeros here */
} Lane;

static inline size_t format_lane_used(const Lane *lane)
{
    return lane->head.end - lane->head.start;
}

/* What a block would hold of the lane. */
static inline Column format_lane_pieces(const Lane *lane)
{
    if (lane->head.state == PIECE_BATCH)
        return (Column){.data = lane->bytes, .size = format_lane_used(lane)};
    return (Column){.data = lane,
                    .size = lane->head.state ? sizeof lane->head + format_lane_used(lane) : 0};
}

#endif
