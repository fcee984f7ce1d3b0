/* Walks through one stream of a rank's record, holding one block at a time. */
#ifndef LIBLOG_CURSOR_H
#define LIBLOG_CURSOR_H

#include "liblog/reader.h"
#include "liblog/support.h"
#include "liblog/varint.h"

typedef struct {
    uint32_t left;   /* events left in the context's current run */
    uint16_t symbol; /* that run's */
    uint16_t next;   /* the index of the run after it, plus 1; or 0 */
} Successor;

typedef struct {
    /* About the event that log_cursor_next returned last. */
    uint64_t value;
    const uint8_t *blob;
    uint64_t count; /* events returned so far */
    bool corrupt;   /* the walk ended at a block that passed its checksum but makes no sense */

    const RankFile *file;
    BlockType stream;
    BlockFile at;
    bool ended;
    const Model *model;
    Model *decoded;
    Bytes values;
    uint32_t context;
    Successor successors[MODEL_SYMBOLS];
    uint16_t next_run[MODEL_RUNS];
} Cursor;

Cursor *log_cursor_open(const RankFile *file, BlockType stream);
void log_cursor_close(Cursor *cursor);

bool log_cursor_refill(Cursor *cursor);
const Event *log_cursor_read_extras(Cursor *cursor, const Event *event);

/* NULL at the end. The event and its blob last until the next call. */
static inline const Event *log_cursor_next(Cursor *cursor)
{
    if (UNLIKELY(cursor->successors[cursor->context].left == 0) && !log_cursor_refill(cursor))
        return NULL;
    Successor *successor = &cursor->successors[cursor->context];
    successor->left--;
    cursor->context = successor->symbol;
    cursor->count++;
    const Event *event = &cursor->model->symbols[cursor->context];
    if (event->flags & (FLAG_POLLED | FLAG_VALUE | FLAG_BLOB))
        return log_cursor_read_extras(cursor, event);
    return event;
}

#endif
