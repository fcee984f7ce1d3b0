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

/* The rank that failed, those it last heard from, and then the lowest. */
static void choose_rows(Diagram *diagram)
{
    const Trace *trace = diagram->trace;
    add_row(diagram, trace->failure.rank, WINDOW_ROWS);
    if (trace->failure.rank >= 0) {
        TraceSpan receives = trace->ranks[trace->failure.rank].receives;
        for (uint32_t i = receives.end; i-- > receives.first;)
            if (trace->receives[i].message != TRACE_NONE)
                add_row(diagram, trace->messages[trace->receives[i].message].sender, WINDOW_ROWS);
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

void report_diagram_init(Diagram *diagram, const Trace *trace, const TraceFilter *filter)
{
    *diagram = (Diagram){.trace = trace, .allowed = *filter, .focus = trace->duration};
    diagram->kept = (bool **)base_alloc((size_t)trace->size, sizeof(bool *));
    const TraceRank *failed = trace->failure.rank < 0 ? NULL : &trace->ranks[trace->failure.rank];
    if (failed && failed->call_count)
        diagram->focus = failed->calls[failed->call_count - 1].end;
    diagram->focus = MAX(filter->from, MIN(filter->until, diagram->focus));
    choose_rows(diagram);
    choose_window(diagram);
    for (int rank = 0; rank < trace->size; rank++) {
        if (!diagram->kept[rank])
            continue;
        TraceSpan calls = analysis_filter_calls(trace, &diagram->window, rank);
        for (uint32_t i = calls.first; i < calls.end; i++)
            diagram->kept[rank][i] = true;
        keep_around(diagram, rank, analysis_filter_calls(trace, filter, rank).end);
    }
}

static void describe_race(Diagram *diagram, const Race *race)
{
    const Trace *trace = diagram->trace;
    json_t *rivals = json_array();
    for (uint32_t i = 0; i < MIN(race->rival_count, REPORT_RIVALS); i++) {
        const TraceMessage *rival = &trace->messages[race->rivals[i]];
        json_array_append_new(rivals,
                              json_pack("[iI]", rival->sender, (json_int_t)rival->send_call));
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

static void keep_send(Diagram *diagram, uint32_t index)
{
    const TraceMessage *message = &diagram->trace->messages[index];
    keep_around(diagram, message->sender, message->send_call);
}

static void keep_example(Diagram *diagram, const Race *race)
{
    uint32_t taken = diagram->trace->receives[race->receive].message;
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

/* Each call is [number, start, end, site]. `numbers` holds 1 + each site's index in `sites`. */
static json_t *row_json(const Diagram *diagram, int rank, json_t *sites, uint32_t *numbers)
{
    const Trace *trace = diagram->trace;
    const TraceRank *own = &trace->ranks[rank];
    json_t *calls = json_array();
    for (uint32_t i = 0; i < own->call_count; i++) {
        if (!diagram->kept[rank][i])
            continue;
        TraceCall call = own->calls[i];
        if (!numbers[call.site]) {
            json_array_append_new(sites, site_json(trace, &trace->sites[call.site]));
            numbers[call.site] = (uint32_t)json_array_size(sites);
        }
        json_array_append_new(calls,
                              json_pack("[IIII]", (json_int_t)i, (json_int_t)call.start,
                                        (json_int_t)call.end, (json_int_t)numbers[call.site] - 1));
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

/* [sender, its call, receiver, its call or null if it was never received, tag, bytes] */
static json_t *message_json(const Diagram *diagram, uint32_t index)
{
    const TraceMessage *message = &diagram->trace->messages[index];
    json_t *done = message->receive == TRACE_NONE
                       ? json_null()
                       : json_integer(diagram->trace->receives[message->receive].done_call);
    return json_pack("[iIioiI]", message->sender, (json_int_t)message->send_call, message->receiver,
                     done, message->tag, (json_int_t)message->bytes);
}

static json_t *messages_json(const Diagram *diagram, size_t *omitted)
{
    const Trace *trace = diagram->trace;
    Candidates list = {0};
    for (uint32_t i = 0; i < trace->message_count; i++) {
        const TraceMessage *message = &trace->messages[i];
        if (is_kept(diagram, message->sender, message->send_call) &&
            (message->receive == TRACE_NONE ||
             is_kept(diagram, message->receiver, trace->receives[message->receive].done_call)))
            propose(diagram, &list, i, export_send_time(trace, message));
    }
    return nearest_json(diagram, &list, MOST_MESSAGES, message_json, omitted);
}

/* [receive, rank, call, the send it took or null], then if known: whether it is before the failure,
 * how many rivals it has, and the sends of the first few. */
static json_t *race_json(const Diagram *diagram, uint32_t receive)
{
    const Trace *trace = diagram->trace;
    uint32_t taken = trace->receives[receive].message;
    json_t *race =
        json_pack("[IiIo]", (json_int_t)receive, analysis_receive_rank(trace, receive),
                  (json_int_t)export_race_call(trace, receive),
                  taken == TRACE_NONE ? json_null()
                                      : json_pack("[iI]", trace->messages[taken].sender,
                                                  (json_int_t)trace->messages[taken].send_call));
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
            if (trace->receives[i].flags & RECEIVE_RACES && is_kept(diagram, rank, call))
                propose(diagram, &list, i,
                        is_example(races, i) ? diagram->focus : own->calls[call].end);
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
    json_t *sites = json_array();
    uint32_t *numbers = base_alloc(trace->site_count, sizeof *numbers);
    for (int rank = 0; rank < trace->size; rank++)
        if (diagram->kept[rank])
            json_array_append_new(rows, row_json(diagram, rank, sites, numbers));
    size_t omitted = 0;
    json_t *json =
        json_pack("{sI sI so so so so}", "focus", (json_int_t)diagram->focus, "windowStart",
                  (json_int_t)diagram->window.from, "rows", rows, "sites", sites, "messages",
                  messages_json(diagram, &omitted), "races", races_json(diagram, races, &omitted));
    json_object_set_new(json, "omitted", json_integer((json_int_t)omitted));

    free(numbers);
    for (size_t i = 0; i < diagram->rivals.capacity; i++)
        json_decref(diagram->rivals.entries[i].pointer);
    base_map_clear(&diagram->rivals);
    for (int rank = 0; rank < trace->size; rank++)
        free(diagram->kept[rank]);
    free((void *)diagram->kept);
    return json;
}
