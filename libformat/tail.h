/* The part of a rank's record that is not sealed yet: a file that the rank keeps mapped and
 * shared, so that the kernel has every event the moment it is stored. */
#ifndef LIBFORMAT_TAIL_H
#define LIBFORMAT_TAIL_H

#include "libformat/block.h"
#include <stddef.h>

#include "libformat/model.h"
#include "libformat/status.h"

#define TAIL_MAGIC "MPRRTAIL"
#define RANK_FILE_FORMAT "%s/rank-%d.mpirr"
#define TAIL_FILE_FORMAT "%s/rank-%d.tail"

typedef struct {
    char magic[8];
    uint32_t version;
    uint32_t file_id;
    RankStatus status;
    Model streams[STREAM_COUNT];
} Tail;

_Static_assert(offsetof(Tail, streams[2]) == 667528,
               "the tail's layout is part of the record format");

static inline int format_stream_count(uint32_t version)
{
    return version == 1 ? STREAM_ANSWERS : STREAM_COUNT;
}

#endif
