/* Writes one rank's record.
 *
 * Invariant: at every instruction, the sealed blocks and the tail together hold every event that
 * was appended, once. A full model is written as a block before it is emptied, and a reader ignores
 * a model whose sequence number shows that it has been sealed.
 *
 * A writer that cannot write stops for good, says so in the status, and lets the program go on.
 * Each stream needs one thread at a time; different streams may be used at once.
 */
#ifndef LIBFORMAT_WRITER_H
#define LIBFORMAT_WRITER_H

#include <pthread.h>
#include <stdatomic.h>

#include "libformat/meta.h"
#include "libbase/support.h"
#include "libformat/tail.h"
#include "libbase/varint.h"

/* Enough for any block of events. Only the pages that are used cost anything. */
enum { WRITER_SCRATCH_SIZE = 4 * BLOCK_MAX_SIZE };

typedef struct Writer Writer;

/* What is expected after a symbol. */
typedef struct Context Context;
struct Context {
    Event event;     /* that followed it last time; or all zeros, which no event equals */
    uint32_t *count; /* of that event's run */
    Context *next;   /* that event's */
};

typedef struct {
    Model *model;
    Writer *writer;
    Context *context;                   /* of the latest event */
    uint64_t surprises;                 /* events that were not predicted */
    Context contexts[MODEL_SYMBOLS];    /* by symbol */
    uint16_t lookup[4 * MODEL_SYMBOLS]; /* a hash table of the symbols */
} Stream;

struct Writer {
    Tail *tail;
    BlockFile file;
    pthread_mutex_t file_lock;
    char *path, *tail_path;
    void *scratch; /* see scratch.h; the file's lock covers it */
    char *end_path;
    bool has_end_mark;
    atomic_bool stopped;
    Stream streams[STREAM_COUNT];
};

/* Creates rank's file in `dir` and its tail in `tail_dir`, and never replaces either. `writer` must
 * be zeroed. False on an error, with errno set. */
bool format_writer_open(Writer *writer, const char *dir, const char *tail_dir, int rank,
                        const Meta *meta);
/* After format_writer_open has failed with `error`: a writer that takes events and keeps none. */
void format_writer_open_stopped(Writer *writer, int error);

/* For a rank that ends with its tail unsealed: writes the EndMark (tail.h). Safe in a signal
 * handler. Of the endings that the rank may survive, only the first is marked. */
void format_writer_mark_end(Writer *writer, bool is_certain);

void format_writer_add_meta(Writer *writer, const Meta *meta);

void format_writer_add_block(Writer *writer, BlockType type, Column column);

/* Lengthens the tail by a lane, and maps it. NULL if the writer has stopped, or now does. Only one
 * thread at a time may call this. */
Lane *format_writer_add_lane(Writer *writer);

/* Seals everything and removes the tail. What is appended afterwards goes nowhere. */
void format_writer_close(Writer *writer);

/* For a forked child: what it appends goes nowhere, and the parent's files stay untouched. */
void format_writer_abandon(Writer *writer);

/* For a signal handler that will not return. If it has interrupted a block of which some is
 * in the file, the record stops there. */
void format_writer_recover(Writer *writer);

void format_stream_append_surprise(Stream *stream, const Event *event);
void format_stream_seal(Stream *stream);

/* Appends an event that has neither a value nor a blob. */
HOT void format_stream_append(Stream *stream, Event event)
{
    const Context *context = stream->context;
    uint32_t count;
    if (LIKELY(format_event_equal(&context->event, &event) &&
               !__builtin_add_overflow(*context->count, 1, &count))) {
        atomic_signal_fence(memory_order_release);
        *context->count = count;
        stream->context = context->next;
    } else {
        Event copy = format_event_spill(&event);
        format_stream_append_surprise(stream, &copy);
    }
}

HOT bool format_stream_is_full(const Stream *stream)
{
    return stream->model->run_count == MODEL_RUNS || stream->model->symbol_count == MODEL_SYMBOLS ||
           *stream->context->count == UINT32_MAX;
}

/* Whether an event with a value can be appended without sealing a block. */
HOT bool format_stream_has_room(const Stream *stream, size_t blob_size)
{
    return !format_stream_is_full(stream) &&
           stream->model->value_bytes + VARINT_MAX + blob_size <= MODEL_VALUE_BYTES;
}

/* For an event with a value and an empty blob, where there is room. It calls nothing of libc's. */
HOT void format_stream_append_in_room(Stream *stream, Event event, uint64_t value)
{
    Model *model = stream->model;
    uint8_t *end = base_varint_put(model->values + model->value_bytes, value);
    model->value_bytes = (uint32_t)(end - model->values);
    format_stream_append(stream, event);
}

/* The event's flags say which of `value` and `blob` it has. A blob has at most MODEL_MAX_BLOB
 * bytes. */
void format_stream_append_with(Stream *stream, Event event, uint64_t value, const void *blob);

/* Writes a model as the file's next block. */
bool format_model_append(BlockFile *file, BlockType stream, const Model *model);

#endif
