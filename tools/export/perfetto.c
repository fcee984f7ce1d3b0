/* Trace Event JSON, an event a line. Each rank is a thread of one process.
 *
 * Perfetto draws a flow from the end of one slice to the start of another, which would point
 * backwards whenever a receive began before its send. So flows join slices of no duration, nested
 * at the start of the sending call and at the end of the receiving one.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "libformat/describe.h"
#include "tools/export/formats.h"
#include "tools/export/timeline.h"
#include "tools/util/json.h"

#define SIGNATURE "{\"otherData\":{\"creator\":\"mpirr"

enum { NANOSECONDS_PER_MICROSECOND = 1000 };

typedef struct {
    FILE *out;
    const Timeline *timeline;
    char **sites; /* each one's members of an event, as JSON */
} Perfetto;

/* An object's members without the braces. Releases the object; the caller frees the text. */
static char *members_of(json_t *object)
{
    char *text = json_dumps(object, JSON_COMPACT | JSON_EMBED);
    if (!text)
        export_output_fail("out of memory");
    json_decref(object);
    return text;
}

static void put_members(FILE *out, json_t *object)
{
    char *text = members_of(object);
    fputs(text, out);
    free(text);
}

static char *site_members(const Trace *trace, const TraceSite *site)
{
    const TracePlace *place = &trace->places[site->place];
    json_t *args = json_pack("{so}", "at", tool_json_text(place->label));
    if (*place->function)
        json_object_set_new(args, "function", tool_json_text(place->function));
    if (site->thread)
        json_object_set_new(args, "thread", tool_json_take(format_describe_thread(site->thread)));
    return members_of(json_pack("{so ss so}", "name", tool_json_take(export_site_name(site)), "cat",
                                export_class_name(export_site_class(site)), "args", args));
}

static void put_time(FILE *out, const char *key, uint64_t time)
{
    fprintf(out, "\"%s\":%" PRIu64 ".%03u,", key, time / NANOSECONDS_PER_MICROSECOND,
            (unsigned)(time % NANOSECONDS_PER_MICROSECOND));
}

/* Viewers take 0 for the kernel's idle task, so ids count from 1. */
static void open_event(FILE *out, char phase, int rank, uint64_t time)
{
    fprintf(out, ",\n{\"ph\":\"%c\",\"pid\":1,\"tid\":%d,", phase, rank + 1);
    put_time(out, "ts", time);
}

static void put_metadata(FILE *out, int rank, const char *name, json_t *args)
{
    open_event(out, 'M', rank, 0);
    put_members(out, json_pack("{ss so}", "name", name, "args", args));
    fputc('}', out);
}

/* The `i`th of a call's sends or completions, if it has an arrow. */
static uint32_t arrow_at(const Timeline *timeline, bool sending, uint32_t i)
{
    if (sending)
        return export_has_arrow(timeline, i) ? i : TRACE_NONE;
    return export_done_arrow(timeline, i);
}

static void put_arrow_ends(const Perfetto *writer, const Visit *visit, bool sending)
{
    FILE *out = writer->out;
    TraceSpan span = sending ? visit->sends : visit->dones;
    /* A slice does not hold the instant at which it ends. */
    uint64_t time = sending ? visit->start : visit->end - 1;
    bool any = false;
    for (uint32_t i = span.first; i < span.end; i++) {
        uint32_t arrow = arrow_at(writer->timeline, sending, i);
        if (arrow == TRACE_NONE)
            continue;
        TraceMessage message = analysis_message(writer->timeline->trace, arrow);
        if (!any) {
            open_event(out, 'X', visit->rank, time);
            fprintf(out, "\"dur\":0,\"cat\":\"message\",\"name\":\"%s\",\"args\":{\"messages\":[",
                    sending ? "sent" : "received");
        }
        fprintf(out, "%s{\"%s\":%d,\"tag\":%d,\"bytes\":%" PRId64 "}", any ? "," : "",
                sending ? "to" : "from", sending ? message.receiver : message.sender, message.tag,
                message.bytes);
        any = true;
    }
    if (any)
        fputs("]}}", out);
}

/* Both ends are written together: of events at one time, a viewer takes the first one first. */
static void put_flow(const Perfetto *writer, const Visit *visit, uint32_t arrow)
{
    static const char members[] = "\"cat\":\"message\",\"name\":\"message\",\"id\":";
    const Trace *trace = writer->timeline->trace;
    TraceMessage message = analysis_message(trace, arrow);
    open_event(writer->out, 's', message.sender, export_send_time(trace, message));
    fprintf(writer->out, "%s%" PRIu32 "}", members, arrow + 1);
    open_event(writer->out, 'f', visit->rank, visit->end - 1);
    fprintf(writer->out, "%s%" PRIu32 ",\"bp\":\"e\"}", members, arrow + 1);
}

static void put_mark(const Perfetto *writer, const Visit *visit, const Mark *mark)
{
    const Trace *trace = writer->timeline->trace;
    open_event(writer->out, 'i', visit->rank, visit->end);
    put_members(writer->out,
                json_pack("{ss ss ss s{so}}", "cat", "mark", "name", export_mark_name(mark->kind),
                          "s", "t", "args", "text", tool_json_take(export_mark_text(trace, mark))));
    fputc('}', writer->out);
}

static void put_call(const Perfetto *writer, const Visit *visit)
{
    open_event(writer->out, 'X', visit->rank, visit->start);
    put_time(writer->out, "dur", visit->end - visit->start);
    fprintf(writer->out, "%s}", writer->sites[visit->site]);
    put_arrow_ends(writer, visit, true);
    put_arrow_ends(writer, visit, false);
    const Marks *marks = export_visit_marks(writer->timeline, visit);
    for (size_t i = 0; i < marks->count; i++)
        put_mark(writer, visit, &marks->items[i]);
}

static void put_flows(const Perfetto *writer, const Visit *visit)
{
    for (uint32_t i = visit->dones.first; i < visit->dones.end; i++) {
        uint32_t arrow = export_done_arrow(writer->timeline, i);
        if (arrow != TRACE_NONE)
            put_flow(writer, visit, arrow);
    }
}

static void for_each_call(const Perfetto *writer, void (*put)(const Perfetto *, const Visit *))
{
    for (int rank = 0; rank < writer->timeline->trace->size; rank++) {
        Visit visit = export_visit_before(writer->timeline, rank);
        while (!ferror(writer->out) && export_visit_next(writer->timeline, &visit))
            put(writer, &visit);
    }
}

static void put_header(FILE *out, const Timeline *timeline)
{
    const Trace *trace = timeline->trace;
    fputs(SIGNATURE " " PACKAGE_VERSION "\",", out);
    put_members(out, json_pack("{so ss}", "ending", tool_json_text(trace->failure.text), "times",
                               "those of a traced replay"));
    fputs("},\"traceEvents\":[\n{", out);
    put_members(out, json_pack("{ss si ss s{so}}", "ph", "M", "pid", 1, "name", "process_name",
                               "args", "name", tool_json_text(trace->program)));
    fputc('}', out);
    for (int rank = 0; rank < trace->size; rank++) {
        if (timeline->filter->ranks && !timeline->filter->ranks[rank])
            continue;
        put_metadata(out, rank, "thread_name",
                     json_pack("{so}", "name", json_sprintf("rank %d", rank)));
        put_metadata(out, rank, "thread_sort_index", json_pack("{si}", "sort_index", rank));
    }
}

static void write_perfetto(FILE *out, const void *subject)
{
    const Timeline *timeline = subject;
    const Trace *trace = timeline->trace;
    Perfetto writer = {out, timeline, (char **)base_alloc(trace->site_count, sizeof(char *))};
    for (uint32_t i = 0; i < trace->site_count; i++)
        writer.sites[i] = site_members(trace, &trace->sites[i]);
    put_header(out, timeline);
    for_each_call(&writer, put_call);
    for_each_call(&writer, put_flows);
    fputs("\n]}\n", out);
    for (uint32_t i = 0; i < trace->site_count; i++)
        free(writer.sites[i]);
    free((void *)writer.sites);
}

const OutputKind export_perfetto = {
    .what = "a Perfetto export", .signature = SIGNATURE, .write_file = write_perfetto};
