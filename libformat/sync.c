#include "libformat/sync.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "libbase/support.h"

/* An event's first byte has these, and its kind above them. A late kind has a byte of its own. */
enum { HAS_GAP = 1, HAS_OTHER = 2, HAS_VALUE = 4, KIND_SHIFT = 3, LATE_KIND = 31 };

struct SyncPiece {
    const uint8_t *in_tail; /* or NULL, and it is in the block at `at` */
    BlockFile at;
    uint32_t offset, size;
};

static const struct {
    const char *name, *text;
} kinds[] = {
#define SYNC(name, wait, text) {#name, text},
#include "libformat/sync.def"
#undef SYNC
};

const char *format_sync_text(SyncKind kind)
{
    return kinds[kind].text;
}

const char *format_sync_name(SyncKind kind)
{
    return kinds[kind].name;
}

static uint8_t *put_difference(uint8_t *out, uint64_t *latest, uint64_t number)
{
    out = base_varint_put(out, base_zigzag(number - *latest));
    *latest = number;
    return out;
}

uint8_t *format_sync_encode(SyncCoder *coder, const SyncEvent *event, uint8_t *out)
{
    uint64_t gap = event->step - coder->step - 1;
    coder->step = event->step;
    *out++ = (uint8_t)(MIN((int)event->kind, LATE_KIND) << KIND_SHIFT | (gap ? HAS_GAP : 0) |
                       (event->other_step ? HAS_OTHER : 0) | (event->value ? HAS_VALUE : 0));
    if ((int)event->kind >= LATE_KIND)
        *out++ = (uint8_t)event->kind;
    if (gap)
        out = base_varint_put(out, gap);
    if (event->other_step)
        out = put_difference(base_varint_put(out, event->other),
                             &coder->other_steps[event->other % SYNC_OTHERS], event->other_step);
    return event->value ? put_difference(out, &coder->values[event->kind], event->value) : out;
}

static bool decode(SyncCoder *coder, Bytes *in, SyncEvent *event)
{
    uint8_t first = base_byte_get(in);
    int kind = first >> KIND_SHIFT == LATE_KIND ? base_byte_get(in) : first >> KIND_SHIFT;
    uint64_t before = coder->step;
    coder->step += 1 + (first & HAS_GAP ? base_varint_get(in) : 0);
    *event = (SyncEvent){.step = coder->step, .kind = (SyncKind)kind};
    if (event->kind >= SYNC_KINDS || event->step <= before)
        return false;
    if (first & HAS_OTHER) {
        event->other = base_varint_get(in);
        event->other_step = coder->other_steps[event->other % SYNC_OTHERS] +=
            base_unzigzag(base_varint_get(in));
    }
    if (first & HAS_VALUE)
        event->value = coder->values[event->kind] += base_unzigzag(base_varint_get(in));
    return !in->failed;
}

static SyncStream *stream_of(SyncIndex *index, SyncSeries series, uint64_t thread)
{
    MapEntry *place = base_map_put(&index->places, thread, series);
    if (!place->number) {
        index->streams =
            base_reserve(index->streams, &index->capacity, index->count + 1, sizeof(SyncStream));
        index->streams[index->count] = (SyncStream){.thread = thread, .series = series};
        place->number = ++index->count;
    }
    return &index->streams[place->number - 1];
}

/* A piece is stored in its new place before it leaves the old, so some bytes come twice. */
static bool add_piece(SyncIndex *index, const PieceHead *head, SyncPiece piece)
{
    if (head->series >= SYNC_SERIES || (head->state != PIECE_LIVE && head->state != PIECE_LAST))
        return false;
    SyncStream *stream = stream_of(index, head->series, head->thread);
    if (head->start > stream->size)
        return false;
    stream->steps = MAX(stream->steps, head->steps);
    stream->has_ended |= head->state == PIECE_LAST;
    if (head->end <= stream->size)
        return true;
    piece.offset += (uint32_t)(stream->size - head->start);
    piece.size = (uint32_t)(head->end - stream->size);
    stream->size = head->end;
    stream->pieces = base_reserve(stream->pieces, &stream->piece_capacity, stream->piece_count + 1,
                                  sizeof piece);
    stream->pieces[stream->piece_count++] = piece;
    return true;
}

static bool add_pieces(SyncIndex *index, const uint8_t *data, size_t size, SyncPiece place)
{
    for (size_t at = 0; at < size;) {
        PieceHead head;
        if (size - at < sizeof head)
            return false;
        memcpy(&head, data + at, sizeof head);
        at += sizeof head;
        place.offset = (uint32_t)at;
        if (head.end < head.start || head.end - head.start > size - at ||
            !add_piece(index, &head, place))
            return false;
        at += head.end - head.start;
    }
    return true;
}

static bool add_blocks(SyncIndex *index, uint8_t *data)
{
    for (BlockFile at = {.fd = index->file->fd}; at.position < index->file->good.position;) {
        SyncPiece place = {.at = at};
        BlockHeader header;
        if (!format_block_next(&at, &header) ||
            (header.type == BLOCK_THREADS &&
             (header.size > sizeof(Lane) || !format_block_read(&at, &header, data) ||
              !add_pieces(index, data, header.size, place))))
            return false;
    }
    return true;
}

static int compare_streams(const void *a, const void *b)
{
    const SyncStream *one = a;
    const SyncStream *other = b;
    if (one->series != other->series)
        return (int)one->series - (int)other->series;
    return (one->thread > other->thread) - (one->thread < other->thread);
}

bool format_sync_open(SyncIndex *index, const RankFile *file)
{
    *index = (SyncIndex){.file = file};
    uint8_t *data = base_alloc(1, sizeof(Lane));
    bool is_sound = !file->thread_blocks || add_blocks(index, data);
    free(data);
    for (size_t i = 0; i < file->lane_count && is_sound; i++) {
        Column pieces = format_lane_pieces(&file->lanes[i]);
        is_sound = add_pieces(index, pieces.data, pieces.size, (SyncPiece){.in_tail = pieces.data});
    }
    if (index->count)
        qsort(index->streams, index->count, sizeof(SyncStream), compare_streams);
    for (size_t i = 0; i < index->count; i++)
        base_map_put(&index->places, index->streams[i].thread, index->streams[i].series)->number =
            i + 1;
    return is_sound;
}

void format_sync_close(SyncIndex *index)
{
    for (size_t i = 0; i < index->count; i++)
        free(index->streams[i].pieces);
    free(index->streams);
    base_map_clear(&index->places);
    *index = (SyncIndex){0};
}

const SyncStream *format_sync_find(const SyncIndex *index, SyncSeries series, uint64_t thread)
{
    uintptr_t place = (uintptr_t)base_map_get(&index->places, thread, series);
    return place ? &index->streams[place - 1] : NULL;
}

static void load_piece(void *context)
{
    SyncCursor *cursor = context;
    const SyncPiece *piece = &cursor->stream->pieces[cursor->next_piece++];
    BlockFile at = piece->at;
    BlockHeader header;
    cursor->corrupt = !piece->in_tail &&
                      (!format_block_next(&at, &header) || header.size > sizeof cursor->block ||
                       !format_block_read(&at, &header, cursor->block));
    const uint8_t *start = (piece->in_tail ? piece->in_tail : cursor->block) + piece->offset;
    cursor->left = (Bytes){start, start + piece->size, false};
}

/* A rank may be killed between logging an event and counting its step. */
bool format_sync_next(SyncCursor *cursor, SyncEvent *event)
{
    if (cursor->left.at == cursor->left.end) {
        if (cursor->corrupt || cursor->next_piece == cursor->stream->piece_count)
            return false;
        base_run_bulky(load_piece, cursor);
    }
    cursor->corrupt = cursor->corrupt || !decode(&cursor->coder, &cursor->left, event);
    return !cursor->corrupt && event->step <= cursor->stream->steps;
}

bool format_sync_count(const RankFile *file, SyncTotals *totals)
{
    SyncIndex index;
    bool is_sound = format_sync_open(&index, file);
    *totals = (SyncTotals){0};
    SyncCursor *cursor = base_alloc(1, sizeof *cursor);
    for (size_t i = 0; i < index.count; i++) {
        *cursor = (SyncCursor){.file = file, .stream = &index.streams[i]};
        for (SyncEvent event; format_sync_next(cursor, &event);)
            totals->events++;
        totals->steps += index.streams[i].steps;
        is_sound &= !cursor->corrupt;
    }
    free(cursor);
    format_sync_close(&index);
    return is_sound;
}
