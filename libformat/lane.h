/* The lanes of an extract: streams of bytes, each stored as blocks of a type of its own.
 *
 * A rank adds to its lanes through a spool, which is a shared mapping. So however the rank ends,
 * the sealed blocks and the spool together hold all that it added, and it has nothing to flush.
 */
#ifndef LIBFORMAT_LANE_H
#define LIBFORMAT_LANE_H

#include "libformat/reader.h"
#include "libbase/varint.h"

#define EXTRACT_FILE_FORMAT "%s/rank-%d.solo"
#define SPOOL_FILE_FORMAT "%s/rank-%d.spool"
/* A capture that has to give up leaves its reason here, as the text of a symbolic link. */
#define REFUSAL_FILE_FORMAT "%s/refusal"

/* docs/format.md says what each holds. */
typedef enum {
    LANE_SYMBOLS,
    LANE_NOTES,
    LANE_CHECKS,
    LANE_DATA,
    LANE_ANSWERS,
    LANE_INPUT,
    LANE_COUNT
} Lane;

_Static_assert(BLOCK_FIRST_LANE + LANE_COUNT - 1 == BLOCK_LAST_LANE, "each lane has a block type");

enum { LANE_BLOCK = 256 << 10 };

typedef struct {
    uint64_t notes;    /* calls that returned */
    uint64_t received; /* bytes of data that they gave */
    uint32_t digest;   /* of the data that they sent */
} LaneTotals;

typedef struct {
    BlockFile file; /* whoever maps the spool sets `fd` */
    LaneTotals totals;
    bool started;      /* the rank has found the spool */
    int32_t buffering; /* of the rank's standard output, as setvbuf takes it */
    uint32_t sizes[LANE_COUNT];
    uint8_t data[LANE_COUNT][LANE_BLOCK];
} Spool;

/* Maps the rank's spool in `dir` and opens its extract, or creates both. These return NULL or false
 * on an error, with errno set. */
Spool *format_spool_open(const char *dir, int rank, bool create);
bool format_spool_put(Spool *spool, Lane lane, const void *data, size_t size);
bool format_spool_seal(Spool *spool, Lane lane);
bool format_spool_close(Spool *spool);

typedef struct {
    const RankFile *file;
    Lane lane;
    BlockFile at;
    uint8_t *buffer;
    size_t capacity;
    Bytes left;
} LaneReader;

void format_lane_open(LaneReader *reader, const RankFile *file, Lane lane);
void format_lane_close(LaneReader *reader);

/* Inflates blocks until `left` has at least `size` bytes. False if the lane ends first. */
bool format_lane_fill(LaneReader *reader, size_t size);

/* False if the lane ends first. */
bool format_lane_get(LaneReader *reader, void *data, size_t size);
bool format_lane_get_number(LaneReader *reader, uint64_t *number);

#endif
