#include "tools/export/timeline.h"

#include <stdlib.h>

#include "libbase/support.h"
#include "tools/util/text.h"

CallClass export_site_class(const TraceSite *site)
{
    if (site->flags & SITE_POLLS)
        return CLASS_POLLS;
    switch (format_call_info(site->call)->shape) {
    case SHAPE_SEND:
    case SHAPE_START:
        return CLASS_SEND;
    case SHAPE_RECV:
    case SHAPE_IRECV:
    case SHAPE_SENDRECV:
    case SHAPE_PROBE:
        return CLASS_RECEIVE;
    case SHAPE_COMPLETE:
    case SHAPE_PEEK:
        return CLASS_WAIT;
    case SHAPE_COLLECTIVE:
    case SHAPE_COMM_CREATE:
    case SHAPE_COMM_GROUP:
        return CLASS_COLLECTIVE;
    default:
        return CLASS_OTHER;
    }
}

const char *export_class_name(CallClass class)
{
    static const char *const names[CLASS_COUNT] = {"send",  "receive",    "wait",
                                                   "polls", "collective", "other"};
    return names[class];
}

char *export_site_name(const TraceSite *site)
{
    return base_format("%s%s", format_call_name(site->call),
                       site->flags & SITE_POLLS     ? " (failed polls)"
                       : site->flags & SITE_RESUMED ? " (resumed)"
                                                    : "");
}

uint32_t export_race_call(const Trace *trace, uint32_t receive)
{
    TraceReceive racer = analysis_receive(trace, receive);
    return racer.done_call == TRACE_NONE ? racer.post_call : racer.done_call;
}

bool export_rank_ends_badly(const Trace *trace, int rank)
{
    const TraceRank *calls = &trace->ranks[rank];
    if (calls->call_count == 0 || trace->failure.outcome == OUTCOME_FINISHED)
        return false;
    if (trace->failure.outcome == OUTCOME_FAILED)
        return rank == trace->failure.rank;
    const TraceSite *last = analysis_call_site(trace, rank, calls->call_count - 1);
    return calls->unfinished || format_call_info(last->call)->shape != SHAPE_FINALIZE;
}

static void note_race(const Race *race, void *context)
{
    Timeline *timeline = context;
    RaceColumns *races = &timeline->races;
    if (!export_span_has(timeline->tracks[race->rank].calls,
                         export_race_call(timeline->trace, race->receive)))
        return;
    uint32_t index = races->count++;
    races->numbers[race->receive] = index + 1;
    analysis_packed_set(&races->first_rival, index,
                        race->rival_count ? (int64_t)race->rivals[0] : -1);
    analysis_packed_set(&races->rival_count, index, race->rival_count);
    analysis_packed_set(&races->kind, index, race->kind);
    analysis_packed_set(&races->before_failure, index, race->before_failure);
}

void export_timeline_init(Timeline *timeline, Trace *trace, const TraceFilter *filter)
{
    *timeline = (Timeline){.trace = trace,
                           .filter = filter,
                           .tracks = base_alloc((size_t)trace->size, sizeof(Track)),
                           .races.numbers = base_alloc(trace->receive_count, sizeof(uint32_t)),
                           .marks = base_alloc(1, sizeof(Marks))};
    for (int rank = 0; rank < trace->size; rank++)
        timeline->tracks[rank].calls = analysis_filter_calls(trace, filter, rank);
    Races races;
    analysis_races_find(trace, note_race, timeline, &races);
    analysis_races_free(&races);
}

void export_timeline_free(Timeline *timeline)
{
    RaceColumns *races = &timeline->races;
    PACKED_FREE(&races->first_rival, &races->rival_count, &races->kind, &races->before_failure);
    free(races->numbers);
    free(timeline->marks->items);
    free(timeline->marks);
    free(timeline->tracks);
}

static void add_mark(Marks *marks, Mark mark)
{
    marks->items = base_reserve(marks->items, &marks->capacity, marks->count + 1, sizeof mark);
    marks->items[marks->count++] = mark;
}

static void add_race_mark(const Timeline *timeline, uint32_t receive)
{
    const RaceColumns *races = &timeline->races;
    if (!races->numbers[receive])
        return;
    uint32_t index = races->numbers[receive] - 1;
    add_mark(timeline->marks,
             (Mark){.message = analysis_packed_get_index(&races->first_rival, index),
                    .rival_count = (uint32_t)analysis_packed_get(&races->rival_count, index),
                    .number = index,
                    .kind = MARK_RACE,
                    .race_kind = (uint8_t)analysis_packed_get(&races->kind, index),
                    .before_failure = analysis_packed_get(&races->before_failure, index)});
}

static int compare_races(const void *left, const void *right)
{
    const Mark *a = left;
    const Mark *b = right;
    if (a->message != b->message)
        return a->message < b->message ? -1 : 1;
    return a->number < b->number ? -1 : 1;
}

const Marks *export_visit_marks(const Timeline *timeline, const Visit *visit)
{
    const Trace *trace = timeline->trace;
    Marks *marks = timeline->marks;
    marks->count = 0;
    for (uint32_t i = visit->posts.first; i < visit->posts.end; i++)
        if (timeline->races.numbers[i] && analysis_receive(trace, i).done_call == TRACE_NONE)
            add_race_mark(timeline, i);
    for (uint32_t i = visit->dones.first; i < visit->dones.end; i++) {
        TraceDone done = analysis_done(trace, i);
        if (done.kind == DONE_RECEIVE)
            add_race_mark(timeline, done.index);
    }
    if (marks->count > 1)
        qsort(marks->items, marks->count, sizeof(Mark), compare_races);
    for (uint32_t i = visit->sends.first; i < visit->sends.end; i++)
        if (analysis_message(trace, i).receive == TRACE_NONE)
            add_mark(marks, (Mark){.message = i, .kind = MARK_UNRECEIVED});
    if (visit->index + 1 == trace->ranks[visit->rank].call_count &&
        export_rank_ends_badly(trace, visit->rank))
        add_mark(marks, (Mark){.message = TRACE_NONE, .kind = MARK_FAILURE});
    return marks;
}

const char *export_mark_name(MarkKind kind)
{
    static const char *const names[MARK_KINDS] = {"race", "never received", "failure"};
    return names[kind];
}

static char *race_text(const Trace *trace, const Mark *mark)
{
    Text text;
    FILE *out = tool_text_open(&text);
    if (mark->race_kind == RACE_CANCEL_LOST)
        fprintf(out, "could have been cancelled first%s", mark->rival_count ? ", or " : "");
    if (mark->race_kind == RACE_CANCEL_WON)
        fputs("was cancelled, but ", out);
    if (mark->rival_count) {
        TraceMessage rival = analysis_message(trace, mark->message);
        fprintf(out, "could have matched the message from rank %d at %s", rival.sender,
                analysis_call_place(trace, rival.sender, rival.send_call)->label);
    }
    if (mark->rival_count > 1)
        fprintf(out, " or %u other%s", mark->rival_count - 1, tool_plural(mark->rival_count - 1));
    if (mark->before_failure)
        fputs("; in the failure's causal past", out);
    return tool_text_close(&text);
}

char *export_mark_text(const Trace *trace, const Mark *mark)
{
    if (mark->kind == MARK_RACE)
        return race_text(trace, mark);
    if (mark->kind == MARK_FAILURE)
        return base_format("%s", trace->failure.text);
    TraceMessage message = analysis_message(trace, mark->message);
    return base_format("the message to rank %d with tag %d was never received", message.receiver,
                       message.tag);
}

/* The call of an item, or TRACE_NONE if the rank has no more. */
static uint32_t call_at(const Packed *calls, TraceSpan own, uint32_t index)
{
    return index < own.end ? analysis_packed_get_index(calls, index) : TRACE_NONE;
}

static uint32_t done_call_at(const Trace *trace, TraceSpan own, uint32_t index)
{
    return index < own.end ? analysis_done_call(trace, analysis_done(trace, index)) : TRACE_NONE;
}

/* Moves each span on, to the items after it that belong to calls before `call`. */
static void advance(const Trace *trace, Visit *visit, uint32_t call)
{
    const TraceRank *own = &trace->ranks[visit->rank];
    for (visit->sends.first = visit->sends.end; visit->next.send < call;)
        visit->next.send = call_at(&trace->messages.send_call, own->messages, ++visit->sends.end);
    for (visit->posts.first = visit->posts.end; visit->next.post < call;)
        visit->next.post = call_at(&trace->receives.post_call, own->receives, ++visit->posts.end);
    for (visit->collectives.first = visit->collectives.end; visit->next.collective < call;)
        visit->next.collective =
            call_at(&trace->collectives.enter_call, own->collectives, ++visit->collectives.end);
    for (visit->dones.first = visit->dones.end; visit->next.done < call;)
        visit->next.done = done_call_at(trace, own->dones, ++visit->dones.end);
}

Visit export_visit_before(const Timeline *timeline, int rank)
{
    const Trace *trace = timeline->trace;
    const TraceRank *own = &trace->ranks[rank];
    uint32_t first = timeline->tracks[rank].calls.first;
    Visit visit = {
        .rank = rank,
        .index = first - 1,
        .sends.end = own->messages.first,
        .posts.end = own->receives.first,
        .collectives.end = own->collectives.first,
        .dones.end = own->dones.first,
        .next = {call_at(&trace->messages.send_call, own->messages, own->messages.first),
                 call_at(&trace->receives.post_call, own->receives, own->receives.first),
                 call_at(&trace->collectives.enter_call, own->collectives, own->collectives.first),
                 done_call_at(trace, own->dones, own->dones.first)}};
    advance(trace, &visit, first);
    return visit;
}

bool export_visit_next(const Timeline *timeline, Visit *visit)
{
    if (!export_span_has(timeline->tracks[visit->rank].calls, visit->index + 1))
        return false;
    TraceCall call = analysis_call(timeline->trace, visit->rank, ++visit->index);
    visit->start = call.start;
    visit->end = call.end;
    visit->site = call.site;
    advance(timeline->trace, visit, visit->index + 1);
    return true;
}

uint32_t export_receive_arrow(const Timeline *timeline, uint32_t receive)
{
    uint32_t message = analysis_receive(timeline->trace, receive).message;
    bool takes =
        message != TRACE_NONE && analysis_message(timeline->trace, message).receive == receive;
    return takes && export_has_arrow(timeline, message) ? message : TRACE_NONE;
}

uint32_t export_done_arrow(const Timeline *timeline, uint32_t done)
{
    TraceDone seen = analysis_done(timeline->trace, done);
    return seen.kind == DONE_RECEIVE ? export_receive_arrow(timeline, seen.index) : TRACE_NONE;
}
