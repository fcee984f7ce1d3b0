/* One rank's file and tail: its calls, clocks, answers, threads' steps and table of threads. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libformat/answer.h"
#include "libformat/calls.h"
#include "libformat/describe.h"
#include "libformat/reading.h"
#include "libformat/sealed.h"
#include "libformat/source.h"
#include "libformat/sync.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/sample.h"

/* A few bytes can stand for billions of events, which is valid and too slow to follow. */
enum { MOST_EVENTS = 20000 };

/* Small fields, so that events refer to one another often enough for the history to go on. */
static void append_plausible(Stream *stream)
{
    static const uint8_t blob[8];
    Event event = {.kind = (uint8_t)(1 + fuzz_below(EVENT_KINDS - 1))};
    event.call = (uint16_t)fuzz_below(CALL_COUNT);
    event.comm = (uint32_t)fuzz_below(5);
    event.peer = (int32_t)fuzz_below(6) - 2;
    event.tag = (int32_t)fuzz_below(3);
    event.index = 1 + (int32_t)fuzz_below(3);
    event.bytes = (int64_t)fuzz_below(sizeof blob);
    event.flags = (uint8_t)(fuzz_below(4) ? 0 : fuzz_below(256));
    if (event.kind == EVENT_COMM)
        event.peer += 2;
    if (format_event_is_about_pending(&event))
        format_stream_append(stream, (Event){.kind = EVENT_POST,
                                             .comm = event.comm,
                                             .peer = format_event_posted_peer(&event),
                                             .tag = format_event_posted_tag(&event)});
    format_stream_append_with(stream, event, fuzz_below(0), blob);
}

static Activity plausible_activity(void)
{
    Activity activity = {.call = (uint16_t)fuzz_below(CALL_COUNT),
                         .state = (uint8_t)fuzz_below(4),
                         .need_count = (uint8_t)fuzz_below(3),
                         .needs_any = (uint32_t)fuzz_below(2),
                         .thread = fuzz_below(3)};
    for (int i = 0; i < activity.need_count; i++)
        activity.needs[i] = (Need){(uint16_t)fuzz_below(5), (uint16_t)fuzz_below(CALL_COUNT),
                                   (uint32_t)fuzz_below(4), (int32_t)fuzz_below(6) - 2, 0};
    return activity;
}

static void append_garbled_block(Writer *writer, BlockType type, const Column *columns, int count)
{
    static uint8_t joined[BLOCK_MAX_SIZE];
    size_t size = 0;
    for (int i = 0; i < count; size += columns[i++].size)
        memcpy(joined + size, columns[i].data, columns[i].size);
    fuzz_garble(joined, size);
    writer->file.fd = open(writer->path, O_WRONLY);
    format_block_append(
        &writer->file, type,
        &(Column){.data = joined, .size = fuzz_below(8) ? size : fuzz_below(size + 1)}, 1);
    close(writer->file.fd);
}

static void garble_file(const Writer *writer)
{
    static uint8_t bytes[BLOCK_MAX_SIZE];
    int fd = open(writer->path, O_RDWR);
    size_t size = (size_t)writer->file.offset;
    base_read_at(fd, bytes, size, 0);
    fuzz_garble(bytes, size);
    base_write_all(fd, bytes, size);
    close(fd);
}

/* Readings with the shape of an answer, or shorter. */
static void append_answer(Stream *stream)
{
    uint64_t words[8] = {format_answer_key(0, ANSWER_USES_FILES, ""), fuzz_number(), fuzz_number()};
    Reading reading = {.series = {fuzz_below(2), (uint16_t)fuzz_below(SOURCE_COUNT), 0},
                       .fields = {(int64_t)fuzz_number(), (int64_t)fuzz_number()},
                       .entropy = (uint8_t *)words,
                       .size = 1 + fuzz_below(sizeof words)};
    PackedReading packed;
    format_reading_pack(&(Reading){0}, &reading, &packed);
    format_stream_append_with(stream, packed.event, packed.value, packed.blob);
}

/* Threads that wait for one another, in the file beside the tail and in a block. */
static void write_thread_table(Writer *writer)
{
    static ThreadStatus threads[4];
    size_t count = 1 + fuzz_below(COUNT_OF(threads));
    for (size_t i = 0; i < count; i++) {
        threads[i] = (ThreadStatus){.name = fuzz_below(4),
                                    .handle = fuzz_below(4),
                                    .id = 1,
                                    .wait = (uint8_t)fuzz_below(WAIT_KINDS + 1),
                                    .has_holder = (uint8_t)fuzz_below(2),
                                    .is_located = (uint8_t)fuzz_below(2),
                                    .object = fuzz_below(4),
                                    .holder = fuzz_below(5),
                                    .activity = plausible_activity()};
        if (fuzz_below(3) == 0)
            fuzz_garble(&threads[i], offsetof(ThreadStatus, backtrace.frames[2]));
    }
    size_t size = fuzz_below(20) ? count * sizeof *threads : fuzz_below(sizeof threads);
    char *path = base_format(THREAD_FILE_FORMAT, writer->tail_path);
    if (fuzz_below(2))
        fuzz_write_file(path, threads, size);
    else
        format_writer_add_block(writer, BLOCK_THREAD_TABLE,
                                (Column){.data = threads, .size = size});
    free(path);
}

/* Each thread has a piece in a block, and one in a lane. */
static void write_threads(Writer *writer)
{
    for (uint64_t count = fuzz_below(3); count > 0; count--) {
        Lane *lane = format_writer_add_lane(writer);
        SyncCoder coder = {0};
        lane->head = (PieceHead){.state = PIECE_LIVE, .thread = count};
        for (int piece = 0; piece < 2; piece++) {
            lane->head.start = lane->head.end;
            uint8_t *out = lane->bytes;
            for (uint64_t events = fuzz_below(20); events > 0; events--) {
                lane->head.steps += 1 + fuzz_below(3);
                SyncEvent event = {lane->head.steps, (SyncKind)fuzz_below(SYNC_KINDS),
                                   fuzz_below(3), fuzz_below(9), fuzz_below(2) ? fuzz_below(0) : 0};
                out = format_sync_encode(&coder, &event, out);
            }
            lane->head.end += (uint64_t)(out - lane->bytes);
            Column column = format_lane_pieces(lane);
            if (piece == 0 && fuzz_below(8) == 0)
                append_garbled_block(writer, BLOCK_THREADS, &column, 1);
            else if (piece == 0)
                format_writer_add_block(writer, BLOCK_THREADS, column);
            else if (fuzz_below(8) == 0)
                fuzz_garble(lane, column.size);
        }
        munmap(lane, sizeof *lane);
    }
    if (fuzz_below(40) == 0)
        fuzz_garble(&writer->tail->lane_count, sizeof writer->tail->lane_count);
}

static void garble_cycles(Writer *writer)
{
    static SealedScratch scratch;
    Stream *stream = &writer->streams[STREAM_CLOCKS];
    Event event = {.kind = EVENT_CLOCK, .flags = FLAG_VALUE, .call = SOURCE_CYCLES};
    for (uint64_t count = 1 + fuzz_below(50); count > 0; count--)
        format_stream_append_with(stream, event, fuzz_below(0) >> fuzz_below(64), NULL);
    Column columns[SEALED_COLUMNS];
    size_t count = format_sealed_encode(STREAM_CLOCKS, stream->model, &scratch, columns);
    append_garbled_block(writer, STREAM_CLOCKS, columns, (int)count);
}

static void garble_record(Writer *writer)
{
    static uint8_t scratch[BLOCK_MAX_SIZE];
    static const char meta[] = "tail_dir\0.\0size\0004\0env\0A=B";
    Tail *tail = writer->tail;
    BlockType stream = fuzz_below(3) ? STREAM_CALLS : STREAM_ANSWERS;
    Model *model = &tail->streams[stream];
    Column columns[CODEC_COLUMNS];
    switch (fuzz_below(14)) {
    case 0:
        fuzz_garble(model, offsetof(Model, symbols));
        break;
    case 1:
    case 2:
        fuzz_garble(model->symbols, model->symbol_count * sizeof(Event));
        break;
    case 3:
        fuzz_garble(model->runs, model->run_count * sizeof(Run));
        break;
    case 4:
        fuzz_garble(tail, offsetof(Tail, status.ending.backtrace.modules));
        break;
    case 5:
        append_garbled_block(writer, BLOCK_META, &(Column){.data = meta, .size = sizeof meta}, 1);
        break;
    case 6:
        append_garbled_block(writer, BLOCK_STATUS,
                             &(Column){.data = &tail->status, .size = sizeof(RankStatus)}, 1);
        break;
    case 7:
        format_writer_close(writer);
        garble_file(writer);
        break;
    case 8:
    case 9:
        garble_cycles(writer);
        break;
    default:
        format_codec_encode(model, scratch, columns);
        append_garbled_block(writer, stream, columns, CODEC_COLUMNS);
    }
}

static bool is_short(const RankFile *file, BlockType stream)
{
    static uint8_t blob[MODEL_MAX_BLOB];
    Cursor *cursor = format_cursor_open(file, stream);
    const Event *event;
    while ((event = format_cursor_next(cursor)) && cursor->count < MOST_EVENTS)
        if (event->flags & FLAG_BLOB)
            memcpy(blob, cursor->blob, (size_t)event->bytes);
    format_cursor_close(cursor);
    return !event;
}

bool fuzz_rank_is_short(const RankFile *file)
{
    return is_short(file, STREAM_CLOCKS) && is_short(file, STREAM_ANSWERS) &&
           is_short(file, STREAM_CALLS);
}

static void read_history(const RankFile *file)
{
    History history;
    format_history_open(&history, file);
    for (Step step; format_history_next(&history, &step);) {
        free(format_describe_step(&step));
        free(format_describe_thread(step.thread));
        format_comm_peer(step.comm, step.event.peer);
    }
    format_history_close(&history);
}

void fuzz_rank_fill(Writer *writer, bool is_garbled)
{
    for (uint64_t events = fuzz_below(60); events > 0; events--) {
        if (fuzz_below(60) == 0)
            format_stream_seal(&writer->streams[STREAM_CALLS]);
        append_plausible(&writer->streams[fuzz_below(8) ? STREAM_CALLS : STREAM_CLOCKS]);
    }
    for (uint64_t answers = fuzz_below(8); answers > 0; answers--)
        append_answer(&writer->streams[STREAM_ANSWERS]);
    RankStatus *status = &writer->tail->status;
    status->calls = status->ending.calls = fuzz_below(60);
    status->activity = plausible_activity();
    status->ending.kind = (uint32_t)fuzz_below(ENDING_MPI_ERROR + 1);
    status->ending.code = (int32_t)fuzz_below(12);
    if (fuzz_below(2))
        write_thread_table(writer);
    if (is_garbled) {
        write_threads(writer);
        garble_record(writer);
    }
}

static bool read_rank(const RankFile *file)
{
    format_meta_get(&file->meta, "absent", NULL);
    SyncTotals totals;
    format_sync_count(file, &totals);
    if (!fuzz_rank_is_short(file))
        return false;
    read_history(file);
    format_rank_has_fact(file, "absent");
    return totals.events && file->threads.count > 1 &&
           format_rank_has_fact(file, ANSWER_USES_FILES);
}

/* It is read twice, since sealing encodes whatever the tail held. */
bool fuzz_rank(void)
{
    Writer *writer = sample_writer(".", 0);
    fuzz_rank_fill(writer, true);
    sample_writer_free(writer);
    RankStatus status;
    if (format_rank_peek(".", 0, &status)) {
        ThreadTable threads = format_rank_peek_threads(".", 0, &status);
        format_threads_free(&threads);
    }
    bool is_deep = false;
    for (int pass = 0; pass < 2; pass++) {
        RankFile file;
        if (format_rank_open(&file, ".", 0))
            is_deep |= read_rank(&file);
        bool sealed = file.tail && format_rank_seal(&file);
        format_rank_close(&file);
        if (!sealed)
            break;
    }
    return is_deep;
}
