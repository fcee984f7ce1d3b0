/* mpirr dump. Jansson builds a tree for each object, which is many times too slow for this, so
 * lines are put together from pieces. Every string in them is a name that mpirr made, in ASCII
 * that needs no escaping. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "libformat/calls.h"
#include "libformat/describe.h"
#include "libformat/reading.h"
#include "libformat/sync.h"
#include "tools/util/cli.h"
#include "libformat/fields.h"
#include "tools/util/ranks.h"
#include "tools/util/terminal.h"

enum { BUFFER_SIZE = 1 << 16, LONGEST_LINE = 1024 };

/* These are not among the calls, and are printed only if they are named. */
static const uint64_t CLOCKS = (uint64_t)1 << EVENT_CLOCK, STEPS = (uint64_t)1 << NAME_STEP;

static RankList ranks;
static long long from, to = INT64_MAX;
static uint64_t chosen;
static bool json;

static void add_events(const char *list)
{
    char *copy = base_format("%s", list);
    for (char *rest = copy, *name; (name = strsep(&rest, ","));)
        chosen |= (uint64_t)2 << tool_cli_choose("event", name, format_event_names + 1);
    free(copy);
}

static const Option options[] = {
    {"rank", 'r', "LIST", "only these ranks, such as 3 or 0,4-7", .ranks = &ranks},
    {"from", 0, "N", "begin at position N of each rank, counting from 0", .number = &from},
    {"to", 0, "N", "end with position N of each rank", .number = &to},
    {"event", 'e', "LIST", "only these events, such as receive,send; or clock or step",
     .each = add_events},
    {"json", .help = "accepted for symmetry: the output is always JSON Lines", .flag = &json},
    {0},
};

static char buffer[BUFFER_SIZE + LONGEST_LINE];

#define PUT(out, literal) ((char *)memcpy(out, literal, sizeof(literal) - 1) + sizeof(literal) - 1)
#define KEY(out, key) PUT(out, ",\"" key "\":")

static inline char *put_unsigned(char *out, uint64_t value)
{
    char *end = out + 1;
    for (uint64_t rest = value; rest >= 10; rest /= 10)
        end++;
    for (char *digit = end; digit > out; value /= 10)
        *--digit = (char)('0' + value % 10);
    return end;
}

static inline char *put_signed(char *out, int64_t value)
{
    return value < 0 ? put_unsigned(PUT(out, "-"), -(uint64_t)value)
                     : put_unsigned(out, (uint64_t)value);
}

/* A wildcard, MPI_PROC_NULL and whatever is unknown are all negative. */
static inline char *put_known(char *out, int64_t value)
{
    return value < 0 ? PUT(out, "null") : put_unsigned(out, (uint64_t)value);
}

static inline char *put_name(char *out, const char *name)
{
    return PUT(stpcpy(PUT(out, "\""), name), "\"");
}

static inline char *put_message(char *out, const Step *step)
{
    const Event *event = &step->event;
    int32_t world_peer = format_comm_peer(step->comm, event->peer);
    if (event->kind == EVENT_SEND) {
        out = put_known(KEY(out, "destination"), event->peer);
        out = put_known(KEY(out, "world_destination"), world_peer);
    } else {
        out = put_known(KEY(out, "source"), event->peer);
        out = put_known(KEY(out, "world_source"), world_peer);
    }
    out = put_known(KEY(out, "message_id"), step->message_id);
    out = put_known(KEY(out, "tag"), event->tag);
    out = put_name(KEY(out, "comm"), step->comm->name);
    if (format_event_has_size(event))
        out = put_known(KEY(out, "bytes"), event->bytes);
    if (event->flags & FLAG_ANY_SOURCE)
        out = PUT(out, ",\"any_source\":true");
    if (event->flags & FLAG_ANY_TAG)
        out = PUT(out, ",\"any_tag\":true");
    if (event->flags & FLAG_CANCELLED)
        out = PUT(out, ",\"cancelled\":true");
    if (step->posting >= 0)
        out = put_known(KEY(out, "posting"), step->posting);
    if (step->posting >= 0 && (event->kind == EVENT_RECEIVE || event->kind == EVENT_PEEK))
        out = put_signed(KEY(out, "index"), step->index);
    return out;
}

static char *put_other(char *out, const Step *step)
{
    const Event *event = &step->event;
    if (event->comm != COMM_ID_NONE)
        out = put_name(KEY(out, "comm"), step->comm->name);
    switch (event->kind) {
    case EVENT_CALL:
    case EVENT_TICKET:
        out = put_known(KEY(out, "peer"), event->peer);
        return put_known(KEY(out, "bytes"), event->bytes);
    case EVENT_RESULT:
        if (event->index == RESULT_BYTES)
            return put_known(KEY(out, "bytes"), event->bytes);
        return put_name(KEY(out, "checksum_of"), event->index == RESULT_INPUT    ? "input"
                                                 : event->index == RESULT_OUTPUT ? "output"
                                                                                 : "reductions");
    case EVENT_COMPLETE:
        return put_signed(KEY(out, "index"), step->index);
    case EVENT_ERROR:
        return put_signed(KEY(out, "class"), event->index);
    case EVENT_COMM:
        out = put_signed(KEY(out, "size"), event->peer);
        return put_signed(KEY(out, "remote_size"), event->tag);
    case EVENT_MEMBERS:
        out = put_signed(KEY(out, "first"), event->peer);
        out = put_signed(KEY(out, "stride"), event->tag);
        return put_signed(KEY(out, "count"), event->index);
    default:
        return out;
    }
}

typedef struct {
    char *out;
    int rank;
    uint64_t thread;
    char *thread_name;
} Printer;

static void flush(Printer *printer)
{
    fwrite(buffer, 1, (size_t)(printer->out - buffer), stdout);
    printer->out = buffer;
}

static const char *thread_name(Printer *printer, uint64_t thread)
{
    if (!printer->thread_name || printer->thread != thread) {
        free(printer->thread_name);
        printer->thread_name = format_describe_thread(thread);
        printer->thread = thread;
    }
    return printer->thread_name;
}

static inline char *begin_line(const Printer *printer, int name, uint64_t position)
{
    char *out = put_name(PUT(printer->out, "{\"event\":"), format_event_names[name]);
    out = put_known(KEY(out, "rank"), printer->rank);
    return put_unsigned(KEY(out, "position"), position);
}

static inline bool end_line(Printer *printer, char *out)
{
    printer->out = PUT(out, "}\n");
    if (printer->out < buffer + BUFFER_SIZE)
        return true;
    flush(printer);
    return !ferror(stdout);
}

/* False once there is no use in going on. */
static inline bool print_step(Printer *printer, const Step *step)
{
    const Event *event = &step->event;
    int name = format_event_name(event);
    if (step->position > (uint64_t)to)
        return false;
    if (step->position < (uint64_t)from || !(chosen >> name & 1))
        return true;
    char *out = begin_line(printer, name, step->position);
    if (event->call != CALL_NONE)
        out = put_name(KEY(out, "call"), format_call_name(event->call));
    out = format_event_is_message(event) ? put_message(out, step) : put_other(out, step);
    if (format_event_counts_polls(event))
        out = put_unsigned(KEY(out, "failed_polls"), step->value);
    else if (event->flags & FLAG_VALUE)
        out = put_unsigned(KEY(out, "value"), format_event_checksum(event, step->value));
    if (event->flags & FLAG_MORE)
        out = PUT(out, ",\"more\":true");
    if (step->thread || event->kind == EVENT_THREAD)
        out = put_name(KEY(out, "thread"), thread_name(printer, step->thread));
    return end_line(printer, out);
}

/* False if the events stop making sense. */
static bool print_calls(Printer *printer, const RankFile *file)
{
    History history;
    format_history_open(&history, file);
    for (Step step; format_history_next(&history, &step) && print_step(printer, &step);)
        continue;
    bool sound = !history.corrupt;
    format_history_close(&history);
    return sound;
}

/* Entropy may be a secret, so only its size is shown. */
static bool print_reading(Printer *printer, const Reading *reading, uint64_t position)
{
    const Series *series = &reading->series;
    const SourceInfo *source = &format_sources[series->source];
    char *out = begin_line(printer, EVENT_CLOCK, position);
    out = put_name(KEY(out, "call"), source->name);
    if (series->source == SOURCE_CLOCK_GETTIME || series->source == SOURCE_GETRUSAGE)
        out = put_signed(KEY(out, "clock"), series->clock);
    out = put_unsigned(KEY(out, "after_call"), reading->anchor);
    if (series->source == SOURCE_CYCLES)
        out = put_unsigned(KEY(out, "cycles"), (uint64_t)reading->fields[CYCLES_COUNT]);
    else if (source->fields)
        out = put_unsigned(KEY(out, "nanoseconds"),
                           (uint64_t)reading->fields[0] * (uint64_t)source->unit);
    else
        out = put_unsigned(KEY(out, "bytes"), reading->size);
    if (series->thread)
        out = put_name(KEY(out, "thread"), thread_name(printer, series->thread));
    return end_line(printer, out);
}

static bool print_clocks(Printer *printer, const RankFile *file)
{
    Readings readings;
    format_readings_open(&readings, file);
    const Reading *reading;
    for (long long position = 0; position <= to && (reading = format_readings_next(&readings));
         position++)
        if (position >= from && !print_reading(printer, reading, (uint64_t)position))
            break;
    bool sound = !readings.corrupt;
    format_readings_close(&readings);
    return sound;
}

static bool print_thread_step(Printer *printer, const SyncStream *stream, const SyncEvent *event)
{
    char *out = put_name(KEY(begin_line(printer, NAME_STEP, event->step), "thread"),
                         thread_name(printer, stream->thread));
    if (stream->series == SERIES_OUTPUT)
        out = PUT(out, ",\"output\":true");
    char *kind = KEY(out, "kind");
    out = put_name(kind, format_sync_name(event->kind));
    for (; kind < out; kind++)
        *kind = (char)tolower(*kind);
    if (event->other_step) {
        out = put_name(KEY(out, "after_thread"),
                       format_spell_thread(event->other, (char[THREAD_TEXT_SIZE]){0}));
        out = put_unsigned(KEY(out, "after_step"), event->other_step);
    }
    if (event->value)
        out = put_unsigned(KEY(out, "value"), event->value);
    return end_line(printer, out);
}

static bool print_threads(Printer *printer, const RankFile *file)
{
    SyncIndex index;
    bool sound = format_sync_open(&index, file);
    SyncCursor *cursor = base_alloc(1, sizeof *cursor);
    for (const SyncStream *stream = index.streams; stream < index.streams + index.count; stream++) {
        *cursor = (SyncCursor){.file = file, .stream = stream};
        for (SyncEvent event; format_sync_next(cursor, &event) && event.step <= (uint64_t)to;)
            if (event.step >= (uint64_t)from && !print_thread_step(printer, stream, &event))
                break;
        sound &= !cursor->corrupt;
    }
    free(cursor);
    format_sync_close(&index);
    return sound;
}

/* False, after a remark, if the rank's record is damaged. */
static bool print_rank(const Record *record, int rank)
{
    Printer printer = {.out = buffer, .rank = rank};
    RankFile file;
    bool sound = true;
    if (format_record_open_rank(record, rank, &file))
        sound = (!(chosen & ~(CLOCKS | STEPS)) || print_calls(&printer, &file)) &&
                (!(chosen & CLOCKS) || print_clocks(&printer, &file)) &&
                (!(chosen & STEPS) || print_threads(&printer, &file));
    flush(&printer);
    bool whole =
        sound && (file.damage == DAMAGE_NONE || (record->running && file.damage == DAMAGE_MISSING));
    if (!whole) {
        fflush(stdout);
        tool_progress_end();
        if (file.problem)
            base_remark("%s", file.problem);
        else
            base_remark("%s is corrupt: its events stop making sense", file.path);
    }
    free(printer.thread_name);
    format_rank_close(&file);
    return whole;
}

static int run(const Arguments *arguments)
{
    if (from > to)
        tool_cli_refuse("--from %lld is past --to %lld", from, to);
    if (!chosen)
        chosen = ~(CLOCKS | STEPS);
    Record record;
    if (!format_record_open(&record, arguments->operands[0]))
        return EXIT_MPIRR;
    bool valid = tool_ranks_check(&ranks, &record);
    /* Progress would get mixed into lines that go to the terminal, or to a pager. */
    bool to_file = ftell(stdout) >= 0;
    bool whole = valid;
    for (int rank = 0; valid && rank < record.size && !ferror(stdout); rank++) {
        if (to_file)
            tool_progress("dumping", (uint64_t)rank, (uint64_t)record.size);
        if (tool_ranks_has(&ranks, rank))
            whole &= print_rank(&record, rank);
    }
    tool_progress_end();
    format_record_close(&record);
    return whole ? 0 : EXIT_MPIRR;
}

TOOL_COMMAND(.name = "dump", .summary = "print a record's events as JSON Lines",
             .usage = "[DIR] [OPTIONS]",
             .description = "Prints one JSON object for each event, rank by rank, in the order in\n"
                            "which the rank saw them. DIR defaults to the latest record.\n",
             .options = options, .max_operands = 1, .run = run)
