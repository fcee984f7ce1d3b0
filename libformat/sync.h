/* The order of a rank's threads, as it is stored.
 *
 * A step is something that a thread does which another's timing can affect, such as taking a lock.
 * Each thread numbers its steps from 1, and has a stream of events for the few that must wait for
 * another thread's, or that have a value. The stream is stored in pieces. The newest is in the
 * thread's lane, which is part of the tail (lane.h); the others are in blocks.
 */
#ifndef LIBFORMAT_SYNC_H
#define LIBFORMAT_SYNC_H

#include "libbase/map.h"
#include "libbase/varint.h"
#include "libformat/reader.h"

typedef enum {
#define SYNC(name, wait, text) SYNC_##name,
#include "libformat/sync.def"
#undef SYNC
    SYNC_KINDS
} SyncKind;

/* Finishes "the thread was to ...". */
const char *format_sync_text(SyncKind kind);

/* As in sync.def. */
const char *format_sync_name(SyncKind kind);

/* Steps that print are numbered and ordered apart, so that a program which has been given more
 * print statements can still be replayed. */
typedef enum { SERIES_MAIN, SERIES_OUTPUT, SYNC_SERIES } SyncSeries;

typedef struct {
    uint64_t step;
    SyncKind kind;
    uint64_t other, other_step; /* it came after this step of that thread, if the step is not 0 */
    uint64_t value;
} SyncEvent;

enum { SYNC_EVENT_MAX = 2 + 4 * VARINT_MAX, SYNC_OTHERS = 64 };

/* Events are stored as differences from this, which starts as zeros. */
typedef struct {
    uint64_t step;
    uint64_t other_steps[SYNC_OTHERS];
    uint64_t values[SYNC_KINDS];
} SyncCoder;

/* Returns the end of what it has written. */
uint8_t *format_sync_encode(SyncCoder *coder, const SyncEvent *event, uint8_t *out);

typedef struct SyncPiece SyncPiece;

typedef struct {
    uint64_t thread, steps;
    SyncSeries series;
    uint64_t size;  /* of its events, in bytes */
    bool has_ended; /* if not, the record was cut off while the thread lived */
    SyncPiece *pieces;
    size_t piece_count, piece_capacity;
} SyncStream;

typedef struct {
    const RankFile *file;
    SyncStream *streams; /* by series, and then by name */
    size_t count, capacity;
    Map places;
} SyncIndex;

/* Finds the threads' streams. False if they are corrupt. Either way the index must be closed. */
bool format_sync_open(SyncIndex *index, const RankFile *file);
void format_sync_close(SyncIndex *index);

/* NULL if the record has no such thread. */
const SyncStream *format_sync_find(const SyncIndex *index, SyncSeries series, uint64_t thread);

/* Start one as {file, stream}. It allocates only by libbase/scratch.h. */
typedef struct {
    const RankFile *file;
    const SyncStream *stream;
    bool corrupt;
    size_t next_piece;
    Bytes left;
    SyncCoder coder;
    uint8_t block[sizeof(Lane)];
} SyncCursor;

/* False at the end. */
bool format_sync_next(SyncCursor *cursor, SyncEvent *event);

typedef struct {
    uint64_t steps, events;
} SyncTotals;

/* Reads all events. False if they are corrupt. */
bool format_sync_count(const RankFile *file, SyncTotals *totals);

#endif
