#include "libformat/cursor.h"

#include <stdlib.h>
#include <string.h>

#include "libbase/support.h"
#include "libformat/sealed.h"
#include "libbase/scratch.h"

Cursor *format_cursor_open(const RankFile *file, BlockType stream)
{
    Cursor *cursor = base_alloc(1, sizeof *cursor);
    cursor->file = file;
    cursor->stream = stream;
    cursor->at.fd = file->fd;
    return cursor;
}

void format_cursor_close(Cursor *cursor)
{
    if (cursor)
        free(cursor->decoded);
    free(cursor);
}

static void begin_model(Cursor *cursor, const Model *model)
{
    cursor->model = model;
    cursor->context = 0;
    cursor->values = (Bytes){model->values, model->values + model->value_bytes, false};
    memset(cursor->successors, 0, model->symbol_count * sizeof(Successor));
    for (uint32_t i = model->run_count; i-- > 0;) {
        Successor *successor = &cursor->successors[model->runs[i].context];
        cursor->next_run[i] = successor->next;
        successor->next = (uint16_t)(i + 1);
    }
}

static bool end_walk(Cursor *cursor, bool corrupt)
{
    cursor->corrupt = corrupt;
    cursor->ended = true;
    cursor->context = 0;
    cursor->successors[0] = (Successor){0};
    return false;
}

static bool decode_block(Cursor *cursor, const BlockHeader *header)
{
    if (!cursor->decoded)
        cursor->decoded = base_resize(NULL, 1, sizeof(Model));
    uint8_t *data = base_scratch_take(header->size);
    bool decoded = format_block_read(&cursor->at, header, data) &&
                   format_sealed_decode(data, header->size, cursor->decoded);
    base_scratch_return(data);
    if (!decoded)
        return end_walk(cursor, true);
    begin_model(cursor, cursor->decoded);
    return true;
}

static bool next_model(Cursor *cursor)
{
    if (cursor->ended)
        return false;
    while (cursor->at.position < cursor->file->good.position) {
        BlockHeader header;
        if (!format_block_next(&cursor->at, &header))
            return end_walk(cursor, true);
        if (header.type == cursor->stream)
            return decode_block(cursor, &header);
    }
    const Tail *tail = cursor->file->tail;
    if (!tail || tail->streams[cursor->stream].run_count == 0)
        return end_walk(cursor, false);
    begin_model(cursor, &tail->streams[cursor->stream]);
    cursor->ended = true;
    return true;
}

static void find_next_run(void *context)
{
    Cursor *cursor = context;
    while (cursor->successors[cursor->context].next == 0 && next_model(cursor))
        continue;
}

bool format_cursor_refill(Cursor *cursor)
{
    if (UNLIKELY(cursor->successors[cursor->context].next == 0)) {
        base_run_bulky(find_next_run, cursor);
        if (cursor->successors[cursor->context].next == 0)
            return false;
    }
    Successor *successor = &cursor->successors[cursor->context];
    const Run *run = &cursor->model->runs[successor->next - 1];
    *successor = (Successor){run->count, run->symbol, cursor->next_run[successor->next - 1]};
    return true;
}

const Event *format_cursor_read_extras(Cursor *cursor, const Event *event)
{
    Bytes *values = &cursor->values;
    if (format_event_has_value(event))
        cursor->value = base_varint_get(values);
    int64_t blob_size = event->flags & FLAG_BLOB ? event->bytes : 0;
    if (values->failed || blob_size > values->end - values->at) {
        /* The copy of a running rank's tail may hold an event whose value came later. */
        end_walk(cursor, cursor->model == cursor->decoded);
        cursor->count--;
        return NULL;
    }
    cursor->blob = values->at;
    values->at += blob_size;
    return event;
}
