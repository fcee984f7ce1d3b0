/* The part of a rank's record that is not sealed yet: a file that the rank keeps mapped and
 * shared, so that the kernel has every event the moment it is stored. */
#ifndef LIBFORMAT_TAIL_H
#define LIBFORMAT_TAIL_H

#include "libformat/block.h"
#include <stddef.h>

#include "libformat/lane.h"
#include "libformat/model.h"
#include "libformat/status.h"

#define TAIL_MAGIC "MPRRTAIL"
#define RANK_FILE_FORMAT "%s/rank-%d.mpirr"
#define TAIL_FILE_FORMAT "%s/rank-%d.tail"
#define END_FILE_FORMAT "%s/rank-%d.end"

typedef struct {
    char magic[8];
    uint32_t version;
    uint32_t file_id;
    RankStatus status;
    Model streams[STREAM_COUNT];
    uint64_t lane_count; /* from format 2 on; the lanes follow in the file */
    char last_magic[8];  /* from format 2 on; a copy that was not finished has zeros here */
} Tail;

/* A network file system writes a mapped file back when it likes, so another host may see a tail
 * that is sound but old. A rank that ends therefore says how far it got, in a file that it writes
 * in the ordinary way. */
typedef struct {
    uint32_t file_id;
    uint32_t has_ending; /* 1 if the tail must have one */
    uint64_t calls;      /* it must have at least these */
} EndMark;

_Static_assert(offsetof(Tail, streams[2]) == 667528,
               "the tail's layout is part of the record format");

static inline off_t format_lane_offset(uint64_t lane)
{
    return (off_t)((sizeof(Tail) + LANE_SIZE - 1) / LANE_SIZE + lane) * LANE_SIZE;
}

static inline int format_stream_count(uint32_t version)
{
    return version == 1 ? STREAM_ANSWERS : STREAM_COUNT;
}

#endif
