#include "tools/report/diagram.h"

#include <stdlib.h>
#include <sys/param.h>

#include "libformat/describe.h"
#include "tools/export/timeline.h"

enum {
    WINDOW_ROWS = 96, /* the examples may add more, up to MOST_ROWS */
    MOST_ROWS = 128,
    WINDOW_CALLS = 12000,
    NEIGHBOURS = 12,
    MOST_MESSAGES = 20000,
    MOST_RACES = 8000,
};

static bool is_kept(const Diagram *diagram, int rank, uint32_t call)
{
    return diagram->kept[rank] && call != TRACE_NONE && diagram->kept[rank][call];
}

static void add_row(Diagram *diagram, int rank, int limit)
{
    if (rank < 0 || diagram->kept[rank] || diagram->row_count >= limit ||
        (diagram->allowed.ranks && !diagram->allowed.ranks[rank]))
        return;
    diagram->kept[rank] = base_alloc(diagram->trace->ranks[rank].call_count, sizeof(bool));
    diagram->row_count++;
}

/* The rank that failed, a deadlock's cycle, those that the first last heard from, and then the
 * lowest. */
static void choose_rows(Diagram *diagram, const RunSummary *summary)
{
    const Trace *trace = diagram->trace;
    add_row(diagram, trace->failure.rank, WINDOW_ROWS);
    for (size_t i = 0; i < summary->cycle_length; i++)
        add_row(diagram, summary->cycle[i], MOST_ROWS);
    if (trace->failure.rank >= 0) {
        TraceSpan receives = trace->ranks[trace->failure.rank].receives;
        for (uint32_t i = receives.end; i-- > receives.first;)
            if (analysis_receive(trace, i).message != TRACE_NONE)
                add_row(diagram, analysis_message(trace, analysis_receive(trace, i).message).sender,
                        WINDOW_ROWS);
    }
    for (int rank = 0; rank < trace->size; rank++)
        add_row(diagram, rank, WINDOW_ROWS);
}

/* Returns how many calls the window then has. */
static uint64_t set_window(Diagram *diagram, uint64_t radius)
{
    diagram->window = diagram->allowed;
    diagram->window.from = MAX(diagram->allowed.from, diagram->focus - MIN(diagram->focus, radius));
    diagram->window.until = MIN(diagram->allowed.until, diagram->focus + radius);
    uint64_t count = 0;
    for (int rank = 0; rank < diagram->trace->size; rank++) {
        if (diagram->kept[rank]) {
            TraceSpan calls = analysis_filter_calls(diagram->trace, &diagram->window, rank);
            count += calls.end - calls.first;
        }
    }
    return count;
}

static void choose_window(Diagram *diagram)
{
    uint64_t fits = 0;
    for (uint64_t too_wide = diagram->trace->duration + 1; too_wide - fits > 1;) {
        uint64_t radius = fits + (too_wide - fits) / 2;
        if (set_window(diagram, radius) <= WINDOW_CALLS)
            fits = radius;
        else
            too_wide = radius;
    }
    set_window(diagram, fits);
}

static void keep_around(Diagram *diagram, int rank, uint32_t call)
{
    add_row(diagram, rank, MOST_ROWS);
    TraceSpan allowed = analysis_filter_calls(diagram->trace, &diagram->allowed, rank);
    uint32_t first = MAX(allowed.first, call - MIN(call, NEIGHBOURS));
    for (uint32_t i = first; diagram->kept[rank] && i < MIN(allowed.end, call + NEIGHBOURS); i++)
        diagram->kept[rank][i] = true;
}

static void keep_send(Diagram *diagram, uint32_t index)
{
    TraceMessage message = analysis_message(diagram->trace, index);
    keep_around(diagram, message.sender, message.send_call);
}

void report_diagram_init(Diagram *diagram, const Report *report, const TraceFilter *filter)
{
    const Trace *trace = report->trace;
    *diagram = (Diagram){.trace = trace, .allowed = *filter, .focus = trace->duration};
    diagram->kept = (bool **)base_alloc((size_t)trace->size, sizeof(bool *));
    const TraceRank *failed = trace->failure.rank < 0 ? NULL : &trace->ranks[trace->failure.rank];
    if (failed && failed->call_count)
        diagram->focus = analysis_call(trace, trace->failure.rank, failed->call_count - 1).end;
    diagram->focus = MAX(filter->from, MIN(filter->until, diagram->focus));
    choose_rows(diagram, &report->summary);
    choose_window(diagram);
    for (int rank = 0; rank < trace->size; rank++) {
        if (!diagram->kept[rank])
            continue;
        TraceSpan calls = analysis_filter_calls(trace, &diagram->window, rank);
        for (uint32_t i = calls.first; i < calls.end; i++)
            diagram->kept[rank][i] = true;
        keep_around(diagram, rank, analysis_filter_calls(trace, filter, rank).end);
    }
    if (report_last_message(trace) != TRACE_NONE) {
        TraceMessage last = analysis_message(trace, report_last_message(trace));
        keep_send(diagram, report_last_message(trace));
        keep_around(diagram, last.receiver, analysis_receive(trace, last.receive).done_call);
    }
}

static void describe_race(Diagram *diagram, const Race *race)
{
    const Trace *trace = diagram->trace;
    json_t *rivals = json_array();
    for (uint32_t i = 0; i < MIN(race->rival_count, REPORT_RIVALS); i++) {
        TraceMessage rival = analysis_message(trace, race->rivals[i]);
        json_array_append_new(rivals, json_pack("[iI]", rival.sender, (json_int_t)rival.send_call));
    }
    MapEntry *entry = base_map_put(&diagram->rivals, race->receive, 0);
    json_decref(entry->pointer);
    entry->pointer =
        json_pack("[bIo]", race->before_failure, (json_int_t)race->rival_count, rivals);
}

void report_diagram_note_race(const Race *race, void *context)
{
    Diagram *diagram = context;
    if (diagram->rivals.count < MOST_RACES &&
        is_kept(diagram, race->rank, export_race_call(diagram->trace, race->receive)))
        describe_race(diagram, race);
}

static void keep_example(Diagram *diagram, const Race *race)
{
    uint32_t taken = analysis_receive(diagram->trace, race->receive).message;
    keep_around(diagram, race->rank, export_race_call(diagram->trace, race->receive));
    if (taken != TRACE_NONE)
        keep_send(diagram, taken);
    for (uint32_t i = 0; i < MIN(race->rival_count, REPORT_RIVALS); i++)
        keep_send(diagram, race->rivals[i]);
    describe_race(diagram, race);
}

static json_t *site_json(const Trace *trace, const TraceSite *site)
{
    char *name = export_site_name(site);
    json_t *json = report_place(trace, name, site->place);
    json_object_set_new(json, "class", json_string(export_class_name(export_site_class(site))));
    if (site->thread)
        json_object_set_new(json, "thread", tool_json_take(format_describe_thread(site->thread)));
    free(name);
    return json;
}

static json_int_t site_number(const Diagram *diagram, int rank, uint32_t call)
{
    const Trace *trace = diagram->trace;
    uint32_t site = analysis_call(trace, rank, call).site;
    if (!diagram->site_numbers[site]) {
        json_array_append_new(diagram->sites, site_json(trace, &trace->sites[site]));
        diagram->site_numbers[site] = (uint32_t)json_array_size(diagram->sites);
    }
    return diagram->site_numbers[site] - 1;
}

/* Each call is [number, start, end, site]. */
static json_t *row_json(const Diagram *diagram, int rank)
{
    const Trace *trace = diagram->trace;
    const TraceRank *own = &trace->ranks[rank];
    json_t *calls = json_array();
    for (uint32_t i = 0; i < own->call_count; i++) {
        if (!diagram->kept[rank][i])
            continue;
        TraceCall call = analysis_call(trace, rank, i);
        json_array_append_new(calls,
                              json_pack("[IIII]", (json_int_t)i, (json_int_t)call.start,
                                        (json_int_t)call.end, site_number(diagram, rank, i)));
    }
    return json_pack("{si sI sb sb so}", "rank", rank, "total", (json_int_t)own->call_count,
                     "unfinished", own->unfinished, "endsBadly",
                     export_rank_ends_badly(trace, rank), "calls", calls);
}

/* Something to draw. One call can have any number of them, so those nearest the focus are kept. */
typedef struct {
    uint64_t distance;
    uint32_t index;
} Candidate;

typedef struct {
    Candidate *items;
    size_t count, capacity;
} Candidates;

static void propose(const Diagram *diagram, Candidates *list, uint32_t index, uint64_t time)
{
    list->items = base_reserve(list->items, &list->capacity, list->count + 1, sizeof(Candidate));
    list->items[list->count++] =
        (Candidate){MAX(time, diagram->focus) - MIN(time, diagram->focus), index};
}

static int compare_candidates(const void *left, const void *right)
{
    const Candidate *a = left;
    const Candidate *b = right;
    if (a->distance != b->distance)
        return a->distance < b->distance ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

/* Frees the list, and adds how many did not fit to `omitted`. */
static json_t *nearest_json(const Diagram *diagram, Candidates *list, size_t limit,
                            json_t *(*describe)(const Diagram *, uint32_t), size_t *omitted)
{
    json_t *array = json_array();
    if (list->items)
        qsort(list->items, list->count, sizeof(Candidate), compare_candidates);
    for (size_t i = 0; list->items && i < MIN(list->count, limit); i++)
        json_array_append_new(array, describe(diagram, list->items[i].index));
    *omitted += list->count - json_array_size(array);
    free(list->items);
    return array;
}

/* [number, site], or null. */
static json_t *end_json(const Diagram *diagram, int rank, uint32_t call)
{
    return call == TRACE_NONE
               ? json_null()
               : json_pack("[II]", (json_int_t)call, site_number(diagram, rank, call));
}

enum { SENT, RECEIVED, COMPLETED, POSTED, PROBED, ROLES };

/* The calls that have to do with a message, of which any may be TRACE_NONE. */
static void find_calls(const Diagram *diagram, uint32_t index, uint32_t calls[ROLES])
{
    TraceMessage message = analysis_message(diagram->trace, index);
    calls[SENT] = message.send_call;
    calls[COMPLETED] = message.done_call;
    calls[RECEIVED] = calls[POSTED] = TRACE_NONE;
    if (message.receive != TRACE_NONE) {
        TraceReceive receive = analysis_receive(diagram->trace, message.receive);
        calls[RECEIVED] = receive.done_call;
        calls[POSTED] = receive.post_call;
    }
    calls[PROBED] = (uint32_t)(uintptr_t)base_map_get(&diagram->probes, index, 0) - 1;
}

/* [sender, receiver, tag, bytes, its send, its receive], then the numbers of the calls that
 * completed the send, posted the receive and probed it, or -1. A receive that the rank never saw
 * complete is given by its posting. */
static json_t *message_json(const Diagram *diagram, uint32_t index)
{
    TraceMessage message = analysis_message(diagram->trace, index);
    uint32_t calls[ROLES];
    find_calls(diagram, index, calls);
    uint32_t end = calls[RECEIVED] == TRACE_NONE ? calls[POSTED] : calls[RECEIVED];
    return json_pack("[iiiIooiii]", message.sender, message.receiver, message.tag,
                     (json_int_t)message.bytes, end_json(diagram, message.sender, calls[SENT]),
                     end_json(diagram, message.receiver, end), (int)calls[COMPLETED],
                     (int)calls[POSTED], (int)calls[PROBED]);
}

static void find_probes(Diagram *diagram)
{
    const Trace *trace = diagram->trace;
    for (int rank = 0; rank < trace->size; rank++) {
        TraceSpan span = trace->ranks[rank].receives;
        for (uint32_t i = span.first; i < span.end; i++) {
            TraceReceive probe = analysis_receive(trace, i);
            if (probe.flags & RECEIVE_PROBE && probe.message != TRACE_NONE &&
                is_kept(diagram, rank, probe.post_call))
                base_map_put(&diagram->probes, probe.message, 0)->number = probe.post_call + 1;
        }
    }
}

static json_t *messages_json(const Diagram *diagram, size_t *omitted)
{
    const Trace *trace = diagram->trace;
    Candidates list = {0};
    for (uint32_t i = 0; i < trace->message_count; i++) {
        TraceMessage message = analysis_message(trace, i);
        uint32_t calls[ROLES];
        find_calls(diagram, i, calls);
        for (int role = 0; role < ROLES; role++) {
            int rank = role == SENT || role == COMPLETED ? message.sender : message.receiver;
            if (rank >= 0 && is_kept(diagram, rank, calls[role])) {
                propose(diagram, &list, i, analysis_call(trace, rank, calls[role]).start);
                break;
            }
        }
    }
    return nearest_json(diagram, &list, MOST_MESSAGES, message_json, omitted);
}

/* [receive, rank, call, the send it took or null], then if known: whether it is before the failure,
 * how many rivals it has, and the sends of the first few. */
static json_t *race_json(const Diagram *diagram, uint32_t receive)
{
    const Trace *trace = diagram->trace;
    uint32_t taken = analysis_receive(trace, receive).message;
    json_t *race = json_pack("[IiIo]", (json_int_t)receive, analysis_receive_rank(trace, receive),
                             (json_int_t)export_race_call(trace, receive),
                             taken == TRACE_NONE
                                 ? json_null()
                                 : json_pack("[iI]", analysis_message(trace, taken).sender,
                                             (json_int_t)analysis_message(trace, taken).send_call));
    json_array_extend(race, base_map_get(&diagram->rivals, receive, 0));
    return race;
}

static bool is_example(const Races *races, uint32_t receive)
{
    for (size_t i = 0; i < MIN(races->group_count, REPORT_GROUPS); i++)
        if (races->groups[i].example.receive == receive)
            return true;
    return false;
}

static json_t *races_json(const Diagram *diagram, const Races *races, size_t *omitted)
{
    const Trace *trace = diagram->trace;
    Candidates list = {0};
    for (int rank = 0; rank < trace->size; rank++) {
        const TraceRank *own = &trace->ranks[rank];
        for (uint32_t i = own->receives.first; i < own->receives.end; i++) {
            uint32_t call = export_race_call(trace, i);
            if (analysis_receive(trace, i).flags & RECEIVE_RACES && is_kept(diagram, rank, call))
                propose(diagram, &list, i,
                        is_example(races, i) ? diagram->focus
                                             : analysis_call(trace, rank, call).end);
        }
    }
    return nearest_json(diagram, &list, MOST_RACES, race_json, omitted);
}

json_t *report_diagram_finish(Diagram *diagram, const Races *races)
{
    const Trace *trace = diagram->trace;
    for (size_t i = 0; i < MIN(races->group_count, REPORT_GROUPS); i++)
        keep_example(diagram, &races->groups[i].example);

    json_t *rows = json_array();
    diagram->sites = json_array();
    diagram->site_numbers = base_alloc(trace->site_count, sizeof(uint32_t));
    find_probes(diagram);
    for (int rank = 0; rank < trace->size; rank++)
        if (diagram->kept[rank])
            json_array_append_new(rows, row_json(diagram, rank));
    size_t omitted = 0;
    json_t *json = json_pack("{sI sI so so so so}", "focus", (json_int_t)diagram->focus,
                             "windowStart", (json_int_t)diagram->window.from, "rows", rows, "sites",
                             diagram->sites, "messages", messages_json(diagram, &omitted), "races",
                             races_json(diagram, races, &omitted));
    json_object_set_new(json, "omitted", json_integer((json_int_t)omitted));

    free(diagram->site_numbers);
    base_map_clear(&diagram->probes);
    for (size_t i = 0; i < diagram->rivals.capacity; i++)
        json_decref(diagram->rivals.entries[i].pointer);
    base_map_clear(&diagram->rivals);
    for (int rank = 0; rank < trace->size; rank++)
        free(diagram->kept[rank]);
    free((void *)diagram->kept);
    return json;
}
