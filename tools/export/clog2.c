/* CLOG-02.44, the input of clog2TOslog2: a preamble of text, blocks of big-endian records, and a
 * table of communicators. Everything is drawn on the world communicator.
 *
 * The converter needs its drawables in order of their ends, and joins a receive to the oldest
 * unpaired send with the same ranks and tag. That would cross the arrows of messages that complete
 * out of order or travel on different communicators. So the two records of a state or an arrow are
 * written side by side, when it ends.
 */
#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tools/export/formats.h"
#include "tools/export/selection.h"
#include "tools/export/timeline.h"

#define SIGNATURE "creator=mpirr"

enum {
    PREAMBLE_SIZE = 1024,
    CLOG_BLOCK_SIZE = 1 << 16,
    HEADER_SIZE = 24,
    LONGEST_RECORD = 136,
    COLOUR_SIZE = 24,
    NAME_SIZE = 32,
    FORMAT_SIZE = 40,
    CARGO_SIZE = 32,
    UUID_SIZE = 32,
    OFFSET_UNIT = 1 << 30,
};

typedef enum {
    RECORD_END_LOG = 0,
    RECORD_END_BLOCK = 1,
    RECORD_STATE_DEFINITION = 2,
    RECORD_EVENT_DEFINITION = 3,
    RECORD_BARE = 5,
    RECORD_CARGO = 6,
    RECORD_MESSAGE = 7,
    RECORD_COMMUNICATOR = 9,
} RecordType;

/* Event types. A state has two, for its start and its end, and a mark has one. */
enum {
    TYPE_SEND = -101,
    TYPE_RECEIVE = -102,
    TYPE_KNOWN_MARKS = -10,
    TYPE_WORLD_CREATE = 0,
    TYPE_STATES = 600,
    TYPE_MARKS = 5000,
};

enum { FIRST_STATE = 300, INTRACOMMUNICATOR = 1, STATES_PER_CALL = 2 };

_Static_assert(TYPE_STATES + 2 * STATES_PER_CALL * CALL_COUNT <= TYPE_MARKS, "types must differ");

typedef struct {
    FILE *out; /* NULL while the blocks are only counted */
    const Timeline *timeline;
    uint64_t blocks;
    size_t used;
    unsigned char block[CLOG_BLOCK_SIZE];
} Clog;

static void put_bytes(Clog *clog, const void *data, size_t size, size_t field)
{
    if (clog->out)
        memcpy(clog->block + clog->used, data, size);
    clog->used += field;
}

static void put_text(Clog *clog, const char *text, size_t field)
{
    put_bytes(clog, text, strnlen(text, field - 1), field);
}

static void put_numbers(Clog *clog, const int32_t *numbers, size_t count)
{
    unsigned char *out = clog->block + clog->used;
    clog->used += count * sizeof *numbers;
    for (size_t i = 0; clog->out && i < count; i++) {
        uint32_t swapped = htobe32((uint32_t)numbers[i]);
        out = mempcpy(out, &swapped, sizeof swapped);
    }
}

#define PUT_NUMBERS(clog, ...)                                                                     \
    put_numbers(clog, (int32_t[]){__VA_ARGS__}, COUNT_OF(((int32_t[]){__VA_ARGS__})))

static void put_header(Clog *clog, RecordType type, int rank, uint64_t time)
{
    union {
        double seconds;
        uint64_t bits;
    } stamp = {(double)time / BILLION};
    stamp.bits = htobe64(stamp.bits);
    put_bytes(clog, &stamp, sizeof stamp, sizeof stamp);
    PUT_NUMBERS(clog, 0, rank, 0, type);
}

static void flush(Clog *clog, size_t size)
{
    if (clog->out)
        fwrite(clog->block, 1, size, clog->out);
    memset(clog->block, 0, size);
    clog->used = 0;
}

static void end_block(Clog *clog, RecordType type, uint64_t time)
{
    put_header(clog, type, 0, time);
    flush(clog, CLOG_BLOCK_SIZE);
    clog->blocks++;
}

static void open_record(Clog *clog, RecordType type, int rank, uint64_t time)
{
    if (clog->used + LONGEST_RECORD + HEADER_SIZE > CLOG_BLOCK_SIZE)
        end_block(clog, RECORD_END_BLOCK, time);
    put_header(clog, type, rank, time);
}

/* The cargo is a length and a text. The end of a text that is too long says the most. */
static void put_cargo(Clog *clog, int rank, uint64_t time, int32_t type, const char *text)
{
    size_t room = CARGO_SIZE - sizeof(uint16_t);
    size_t whole = strlen(text);
    const char *kept = text + MAX(whole, room) - room;
    while (kept != text && (*kept & 0xc0) == 0x80)
        kept++;
    size_t size = whole - (size_t)(kept - text);
    uint16_t length = htobe16((uint16_t)size);
    open_record(clog, RECORD_CARGO, rank, time);
    PUT_NUMBERS(clog, type, 0);
    put_bytes(clog, &length, sizeof length, sizeof length);
    put_bytes(clog, kept, size, room);
}

static void put_look(Clog *clog, const char *colour, const char *name, const char *format)
{
    put_text(clog, colour, COLOUR_SIZE);
    put_text(clog, name, NAME_SIZE);
    put_text(clog, format, FORMAT_SIZE);
}

static int32_t state_of(const TraceSite *site)
{
    return STATES_PER_CALL * site->call + !!(site->flags & SITE_POLLS);
}

static void define_states(Clog *clog)
{
    static const char *const colours[CLASS_COUNT] = {"DodgerBlue", "SeaGreen3",    "turquoise4",
                                                     "gray40",     "MediumPurple", "gray70"};
    const Trace *trace = clog->timeline->trace;
    bool defined[STATES_PER_CALL * CALL_COUNT] = {0};
    for (uint32_t i = 0; i < trace->site_count; i++) {
        TraceSite site = trace->sites[i];
        int32_t state = state_of(&site);
        if (defined[state])
            continue;
        defined[state] = true;
        site.flags &= SITE_POLLS;
        char *name = export_site_name(&site);
        open_record(clog, RECORD_STATE_DEFINITION, 0, 0);
        PUT_NUMBERS(clog, FIRST_STATE + state, TYPE_STATES + 2 * state, TYPE_STATES + 2 * state + 1,
                    0);
        put_look(clog, colours[export_site_class(&site)], name, "at %s");
        free(name);
    }
}

static void put_definitions(Clog *clog)
{
    static const char *const colours[MARK_KINDS] = {"orange", "magenta", "red"};
    define_states(clog);
    for (int kind = 0; kind < MARK_KINDS; kind++) {
        open_record(clog, RECORD_EVENT_DEFINITION, 0, 0);
        PUT_NUMBERS(clog, TYPE_MARKS + kind, 0);
        put_look(clog, colours[kind], export_mark_name(kind), "%s");
    }
    for (int rank = 0; rank < clog->timeline->trace->size; rank++) {
        open_record(clog, RECORD_COMMUNICATOR, rank, 0);
        PUT_NUMBERS(clog, TYPE_WORLD_CREATE, 0, rank, rank);
        put_text(clog, "", UUID_SIZE);
    }
}

static void put_arrow(Clog *clog, TraceMessage message, uint64_t end)
{
    int32_t bytes = (int32_t)MIN(message.bytes, INT32_MAX);
    open_record(clog, RECORD_MESSAGE, message.sender,
                export_send_time(clog->timeline->trace, message));
    PUT_NUMBERS(clog, TYPE_SEND, 0, message.receiver, message.tag, bytes, 0);
    open_record(clog, RECORD_MESSAGE, message.receiver, end);
    PUT_NUMBERS(clog, TYPE_RECEIVE, 0, message.sender, message.tag, bytes, 0);
}

/* export_mark_text would not fit. */
static void put_mark(Clog *clog, const Visit *visit, const Mark *mark)
{
    const Trace *trace = clog->timeline->trace;
    char text[CARGO_SIZE - 1] = "could have been cancelled";
    if (mark->kind == MARK_FAILURE)
        snprintf(text, sizeof text, "%s", trace->failure.text);
    else if (mark->kind == MARK_UNRECEIVED)
        snprintf(text, sizeof text, "to rank %d", analysis_message(trace, mark->message).receiver);
    else if (mark->rival_count)
        snprintf(text, sizeof text, "rival: rank %d%s",
                 analysis_message(trace, mark->message).sender,
                 mark->rival_count > 1 ? " and more" : "");
    put_cargo(clog, visit->rank, visit->end, TYPE_MARKS + mark->kind, text);
}

static void put_call(Clog *clog, const Visit *visit)
{
    const Timeline *timeline = clog->timeline;
    const TraceSite *site = &timeline->trace->sites[visit->site];
    int32_t type = TYPE_STATES + 2 * state_of(site);
    put_cargo(clog, visit->rank, visit->start, type, timeline->trace->places[site->place].label);
    open_record(clog, RECORD_BARE, visit->rank, visit->end);
    PUT_NUMBERS(clog, type + 1, 0);
    for (uint32_t i = visit->dones.first; i < visit->dones.end; i++) {
        uint32_t arrow = export_done_arrow(timeline, i);
        if (arrow != TRACE_NONE)
            put_arrow(clog, analysis_message(timeline->trace, arrow), visit->end);
    }
    const Marks *marks = export_visit_marks(timeline, visit);
    for (size_t i = 0; i < marks->count; i++)
        put_mark(clog, visit, &marks->items[i]);
}

/* Restores a heap whose top is the call that ends first. */
static void sift_down(Visit **heap, size_t count, size_t at)
{
    Visit *moving = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1]->end < heap[child]->end;
        if (moving->end <= heap[child]->end)
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

static void put_blocks(Clog *clog)
{
    const Timeline *timeline = clog->timeline;
    Visit *visits = base_alloc((size_t)timeline->trace->size, sizeof *visits);
    Visit **heap = (Visit **)base_alloc((size_t)timeline->trace->size, sizeof(Visit *));
    size_t count = 0;
    for (int rank = 0; rank < timeline->trace->size; rank++) {
        visits[rank] = export_visit_before(timeline, rank);
        if (export_visit_next(timeline, &visits[rank]))
            heap[count++] = &visits[rank];
    }
    for (size_t at = count; at-- > 0;)
        sift_down(heap, count, at);
    put_definitions(clog);
    while (count && !(clog->out && ferror(clog->out))) {
        put_call(clog, *heap);
        if (!export_visit_next(timeline, *heap))
            *heap = heap[--count];
        sift_down(heap, count, 0);
    }
    end_block(clog, RECORD_END_LOG, timeline->trace->duration);
    free((void *)heap);
    free(visits);
}

static void put_word(Clog *clog, const char *word)
{
    put_text(clog, word, strlen(word) + 1);
}

static void put_setting(Clog *clog, const char *title, long long value)
{
    char *text = base_format("%lld", value);
    if (title)
        put_word(clog, title);
    put_word(clog, text);
    free(text);
}

static void put_preamble(Clog *clog, long long table_offset)
{
    /* The misspelling is the format's. */
    static const char *const opening[] = {"CLOG-02.44 ", "is_big_endian=", "TRUE ",
                                          "is_finalzed=", "TRUE "};
    for (size_t i = 0; i < COUNT_OF(opening); i++)
        put_word(clog, opening[i]);
    put_setting(clog, "block_size=", CLOG_BLOCK_SIZE);
    put_setting(clog, "num_buffered_blocks=", 1);
    put_setting(clog, "max_comm_world_size=", clog->timeline->trace->size);
    put_setting(clog, "max_thread_count=", 1);
    put_setting(clog, "known_eventID_start=", 0);
    put_setting(clog, "user_eventID_start=", TYPE_STATES);
    put_setting(clog, "known_solo_eventID_start=", TYPE_KNOWN_MARKS);
    put_setting(clog, "user_solo_eventID_start=", TYPE_MARKS);
    /* These count the types that may be used before they are defined. */
    put_setting(clog, "known_stateID_count=", 0);
    put_setting(clog, "user_stateID_count=", 0);
    put_setting(clog, "known_solo_eventID_count=", 0);
    put_setting(clog, "user_solo_eventID_count=", 0);
    put_setting(clog, "commtable_fptr=", table_offset / OFFSET_UNIT);
    put_setting(clog, NULL, OFFSET_UNIT);
    put_setting(clog, NULL, table_offset % OFFSET_UNIT);
    put_word(clog, SIGNATURE);
    flush(clog, PREAMBLE_SIZE);
}

/* The preamble says where the blocks end, and a pipe cannot seek: hence the dry run. */
static void write_clog2(FILE *out, const void *subject)
{
    Clog *clog = base_alloc(1, sizeof *clog);
    clog->timeline = subject;
    put_blocks(clog);
    clog->out = out;
    put_preamble(clog, PREAMBLE_SIZE + (long long)clog->blocks * CLOG_BLOCK_SIZE);
    put_blocks(clog);
    PUT_NUMBERS(clog, 1);
    put_text(clog, "", UUID_SIZE);
    PUT_NUMBERS(clog, 0, INTRACOMMUNICATOR);
    flush(clog, clog->used);
    free(clog);
}

const OutputKind export_clog2 = {
    .what = "a CLOG2 export", .signature = SIGNATURE, .write_file = write_clog2};
