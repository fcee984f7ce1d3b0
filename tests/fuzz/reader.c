/* Feeds the reader garbled records, under AddressSanitizer and UndefinedBehaviorSanitizer.
 *
 *   reader FIRST-SEED COUNT
 *
 * Checksums would stop nearly every change at the door, so most rounds garble a block before it is
 * stored, or the tail, which has none. A fault leaves its record in the current folder.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libformat/calls.h"
#include "libformat/describe.h"
#include "libformat/inventory.h"
#include "libformat/sealed.h"
#include "libformat/source.h"
#include "libformat/sync.h"
#include "tests/unit/sample.h"

/* A few bytes can stand for billions of events, which is valid and too slow to follow. */
enum { MOST_EVENTS = 20000 };

static uint64_t state;
static uint64_t opened, steps, thread_events, paths;

const char *__asan_default_options(void)
{
    return "max_allocation_size_mb=8";
}

static uint64_t below(uint64_t limit)
{
    return sample_below(&state, limit);
}

static void garble(void *data, size_t size)
{
    static const uint8_t edges[] = {0, 1, 0x0f, 0x7f, 0x80, 0xf0, 0xff};
    uint8_t *bytes = data;
    for (uint64_t changes = 1 + below(4); size > 0 && changes > 0; changes--) {
        size_t at = below(size);
        if (below(2))
            bytes[at] ^= 1 << below(8);
        else
            memset(bytes + at, edges[below(sizeof edges)], at + 5 < size ? 1 + below(5) : 1);
    }
}

/* Small fields, so that events refer to one another often enough for the history to go on. */
static void append_plausible(Stream *stream)
{
    static const uint8_t blob[8];
    Event event = {.kind = (uint8_t)(1 + below(EVENT_KINDS - 1))};
    event.call = (uint16_t)below(CALL_COUNT);
    event.comm = (uint32_t)below(5);
    event.peer = (int32_t)below(6) - 2;
    event.tag = (int32_t)below(3);
    event.index = 1 + (int32_t)below(3);
    event.bytes = (int64_t)below(sizeof blob);
    event.flags = (uint8_t)(below(4) ? 0 : below(256));
    if (event.kind == EVENT_COMM)
        event.peer += 2;
    if (format_event_is_about_pending(&event))
        format_stream_append(stream, (Event){.kind = EVENT_POST,
                                             .comm = event.comm,
                                             .peer = format_event_posted_peer(&event),
                                             .tag = format_event_posted_tag(&event)});
    format_stream_append_with(stream, event, below(0), blob);
}

static void append_garbled_block(Writer *writer, BlockType type, const Column *columns, int count)
{
    static uint8_t joined[BLOCK_MAX_SIZE];
    size_t size = 0;
    for (int i = 0; i < count; size += columns[i++].size)
        memcpy(joined + size, columns[i].data, columns[i].size);
    garble(joined, size);
    writer->file.fd = open(writer->path, O_WRONLY);
    format_block_append(&writer->file, type,
                        &(Column){.data = joined, .size = below(8) ? size : below(size + 1)}, 1);
    close(writer->file.fd);
}

static void garble_file(const Writer *writer)
{
    static uint8_t bytes[BLOCK_MAX_SIZE];
    int fd = open(writer->path, O_RDWR);
    size_t size = (size_t)writer->file.offset;
    base_read_at(fd, bytes, size, 0);
    garble(bytes, size);
    base_write_all(fd, bytes, size);
    close(fd);
}

/* Each thread has a piece in a block, and one in a lane. */
static void write_threads(Writer *writer)
{
    for (uint64_t count = below(3); count > 0; count--) {
        Lane *lane = format_writer_add_lane(writer);
        SyncCoder coder = {0};
        lane->head = (PieceHead){.state = PIECE_LIVE, .thread = count};
        for (int piece = 0; piece < 2; piece++) {
            lane->head.start = lane->head.end;
            uint8_t *out = lane->bytes;
            for (uint64_t events = below(20); events > 0; events--) {
                lane->head.steps += 1 + below(3);
                SyncEvent event = {lane->head.steps, (SyncKind)below(SYNC_KINDS), below(3),
                                   below(9), below(2) ? below(0) : 0};
                out = format_sync_encode(&coder, &event, out);
            }
            lane->head.end += (uint64_t)(out - lane->bytes);
            Column column = format_lane_pieces(lane);
            if (piece == 0 && below(8) == 0)
                append_garbled_block(writer, BLOCK_THREADS, &column, 1);
            else if (piece == 0)
                format_writer_add_block(writer, BLOCK_THREADS, column);
            else if (below(8) == 0)
                garble(lane, column.size);
        }
        munmap(lane, sizeof *lane);
    }
    if (below(40) == 0)
        garble(&writer->tail->lane_count, sizeof writer->tail->lane_count);
}

static void garble_cycles(Writer *writer)
{
    static SealedScratch scratch;
    Stream *stream = &writer->streams[STREAM_CLOCKS];
    Event event = {.kind = EVENT_CLOCK, .flags = FLAG_VALUE, .call = SOURCE_CYCLES};
    for (uint64_t count = 1 + below(50); count > 0; count--)
        format_stream_append_with(stream, event, below(0) >> below(64), NULL);
    Column columns[SEALED_COLUMNS];
    size_t count = format_sealed_encode(STREAM_CLOCKS, stream->model, &scratch, columns);
    append_garbled_block(writer, STREAM_CLOCKS, columns, (int)count);
}

static void garble_record(Writer *writer)
{
    static uint8_t scratch[BLOCK_MAX_SIZE];
    static const char meta[] = "tail_dir\0.\0size\0004\0env\0A=B";
    Tail *tail = writer->tail;
    Model *model = &tail->streams[STREAM_CALLS];
    Column columns[CODEC_COLUMNS];
    switch (below(14)) {
    case 0:
        garble(model, offsetof(Model, symbols));
        break;
    case 1:
    case 2:
        garble(model->symbols, model->symbol_count * sizeof(Event));
        break;
    case 3:
        garble(model->runs, model->run_count * sizeof(Run));
        break;
    case 4:
        garble(tail, offsetof(Tail, status.ending.backtrace.modules));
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
        append_garbled_block(writer, STREAM_CALLS, columns, CODEC_COLUMNS);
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

static void read_history(const RankFile *file)
{
    History history;
    format_history_open(&history, file);
    for (Step step; format_history_next(&history, &step); steps++) {
        free(format_describe_step(&step));
        free(format_describe_thread(step.thread));
        format_comm_peer(step.comm, step.event.peer);
    }
    format_history_close(&history);
}

/* Twice, since sealing encodes whatever the tail held. */
static void read_record(void)
{
    for (int pass = 0; pass < 2; pass++) {
        RankFile file;
        if (format_rank_open(&file, ".", 0)) {
            opened += pass == 0;
            format_meta_get(&file.meta, "absent", NULL);
            SyncTotals totals;
            format_sync_count(&file, &totals);
            thread_events += totals.events;
            if (is_short(&file, STREAM_CLOCKS) && is_short(&file, STREAM_CALLS))
                read_history(&file);
        }
        bool sealed = file.tail && format_rank_seal(&file);
        format_rank_close(&file);
        if (!sealed)
            break;
    }
}

/* Most rounds garble an entry before it gets its checksum. */
static void write_journal(const char *name)
{
    static const char *const names[] = {"/", "/a", "/a/b", "/a/bc/d", "/a/../b", "/a//b", "a"};
    static uint8_t bytes[JOURNAL_MAX_ENTRY];
    unlink(name);
    int fd = open(name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    for (uint64_t count = below(20); count > 0; count--) {
        char path[16];
        char extra[] = "\010name\0\004folder";
        snprintf(path, sizeof path, "%s", names[below(below(20) ? 4 : COUNT_OF(names))]);
        JournalEntry entry = {{.use = (uint16_t)below(FILE_USES), .time = below(4)},
                              path,
                              extra,
                              below(2) ? sizeof extra : 0};
        entry.head.state = (FileState){(int64_t)below(2), (int64_t)below(2), S_IFREG, 0};
        if (below(10) == 0)
            garble(&entry.head, sizeof entry.head);
        if (below(10) == 0)
            garble(below(2) ? path : extra, 8);
        size_t size = format_journal_pack(&entry, bytes);
        if (below(40) == 0)
            garble(bytes, size);
        base_write_all(fd, bytes, below(40) ? size : below(size));
    }
    close(fd);
}

static void read_journals(void)
{
    Inventory inventory;
    format_inventory_read(&inventory, "files");
    for (size_t i = 0; i < inventory.path_count; i++, paths++) {
        const PathHistory *history = &inventory.paths[i];
        if (*history->path != '/' || strstr(history->path, "/../") || strstr(history->path, "//"))
            base_fatal("the journal's reader admitted the path %s", history->path);
        format_path_initial(history);
        for (const JournalEntry *it = history->entries; it < history->entries + history->count;
             it++) {
            if (it->extra_size && it->extra[it->extra_size - 1] != '\0')
                base_fatal("the journal's reader admitted a text with no end");
            if (format_path_kept(history, &it->head.state))
                free(format_inventory_copy_path(&inventory, it));
        }
    }
    format_inventory_free(&inventory);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        base_fatal("usage: %s FIRST-SEED COUNT", argv[0]);
    uint64_t first = strtoull(argv[1], NULL, 10);
    uint64_t count = strtoull(argv[2], NULL, 10);
    base_make_folder("files");
    for (uint64_t seed = first; seed < first + count; seed++) {
        state = seed;
        Writer *writer = sample_writer(".", 0);
        for (uint64_t events = below(60); events > 0; events--) {
            if (below(60) == 0)
                format_stream_seal(&writer->streams[STREAM_CALLS]);
            append_plausible(&writer->streams[below(8) ? STREAM_CALLS : STREAM_CLOCKS]);
        }
        write_threads(writer);
        garble_record(writer);
        read_record();
        unlink(writer->path);
        unlink(writer->tail_path);
        sample_writer_free(writer);
        write_journal("files/" JOURNAL_PREFIX "a");
        write_journal("files/" JOURNAL_PREFIX "b");
        read_journals();
    }
    printf("%" PRIu64 " records opened, %" PRIu64 " steps and %" PRIu64 " paths read\n", opened,
           steps, paths);
    return opened == 0 || steps == 0 || thread_events == 0 || paths == 0;
}
