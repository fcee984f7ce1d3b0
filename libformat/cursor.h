/* Walks through one stream of a rank's record, holding one block at a time. */
#ifndef LIBFORMAT_CURSOR_H
#define LIBFORMAT_CURSOR_H

#include "libformat/reader.h"
#include "libbase/support.h"
#include "libbase/varint.h"

typedef struct {
    uint32_t left;   /* events left in the context's current run */
    uint16_t symbol; /* that run's */
    uint16_t next;   /* the index of the run after it, plus 1; or 0 */
} Successor;

typedef struct {
    /* About the event that format_cursor_next returned last. */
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

Cursor *format_cursor_open(const RankFile *file, BlockType stream);
void format_cursor_close(Cursor *cursor);

bool format_cursor_refill(Cursor *cursor);
const Event *format_cursor_read_extras(Cursor *cursor, const Event *event);

/* NULL at the end. The event and its blob last until the next call. */
static inline const Event *format_cursor_next(Cursor *cursor)
{
    if (UNLIKELY(cursor->successors[cursor->context].left == 0) && !format_cursor_refill(cursor))
        return NULL;
    Successor *successor = &cursor->successors[cursor->context];
    successor->left--;
    cursor->context = successor->symbol;
    cursor->count++;
    const Event *event = &cursor->model->symbols[cursor->context];
    if (event->flags & (FLAG_POLLED | FLAG_VALUE | FLAG_BLOB))
        return format_cursor_read_extras(cursor, event);
    return event;
}

#endif
