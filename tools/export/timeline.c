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
    const TraceReceive *racer = &trace->receives[receive];
    return racer->done_call == TRACE_NONE ? racer->post_call : racer->done_call;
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

static void add_mark(Track *track, Mark mark)
{
    if (!export_span_has(track->calls, mark.call))
        return;
    track->marks =
        base_reserve(track->marks, &track->mark_capacity, track->mark_count + 1, sizeof mark);
    track->marks[track->mark_count++] = mark;
}

static void mark_race(const Race *race, void *context)
{
    Timeline *timeline = context;
    add_mark(&timeline->tracks[race->rank],
             (Mark){.call = export_race_call(timeline->trace, race->receive),
                    .message = race->rival_count ? race->rivals[0] : TRACE_NONE,
                    .rival_count = race->rival_count,
                    .kind = MARK_RACE,
                    .race_kind = (uint8_t)race->kind,
                    .before_failure = race->before_failure});
}

static int compare_marks(const void *left, const void *right)
{
    const Mark *a = left;
    const Mark *b = right;
    if (a->call != b->call)
        return a->call < b->call ? -1 : 1;
    if (a->kind != b->kind)
        return a->kind - b->kind;
    return (a->message > b->message) - (a->message < b->message);
}

static void finish_track(const Trace *trace, int rank, Track *track)
{
    const TraceRank *own = &trace->ranks[rank];
    for (uint32_t i = own->messages.first; i < own->messages.end; i++)
        if (trace->messages[i].receive == TRACE_NONE)
            add_mark(track, (Mark){trace->messages[i].send_call, i, .kind = MARK_UNRECEIVED});
    if (export_rank_ends_badly(trace, rank))
        add_mark(track, (Mark){own->call_count - 1, TRACE_NONE, .kind = MARK_FAILURE});
    if (track->marks)
        qsort(track->marks, track->mark_count, sizeof(Mark), compare_marks);
}

void export_timeline_init(Timeline *timeline, Trace *trace, const TraceFilter *filter)
{
    *timeline = (Timeline){trace, filter, base_alloc((size_t)trace->size, sizeof(Track))};
    for (int rank = 0; rank < trace->size; rank++)
        timeline->tracks[rank].calls = analysis_filter_calls(trace, filter, rank);
    Races races;
    analysis_races_find(trace, mark_race, timeline, &races);
    analysis_races_free(&races);
    for (int rank = 0; rank < trace->size; rank++)
        finish_track(trace, rank, &timeline->tracks[rank]);
}

void export_timeline_free(Timeline *timeline)
{
    for (int rank = 0; rank < timeline->trace->size; rank++)
        free(timeline->tracks[rank].marks);
    free(timeline->tracks);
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
        const TraceMessage *rival = &trace->messages[mark->message];
        fprintf(out, "could have matched the message from rank %d at %s", rival->sender,
                analysis_call_place(trace, rival->sender, rival->send_call)->label);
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
    const TraceMessage *message = &trace->messages[mark->message];
    return base_format("the message to rank %d with tag %d was never received", message->receiver,
                       message->tag);
}

/* Moves each span on, to the items after it that belong to calls before `call`. */
static void advance(const Timeline *timeline, Visit *visit, uint32_t call)
{
    const Trace *trace = timeline->trace;
    const TraceRank *own = &trace->ranks[visit->rank];
    const Track *track = &timeline->tracks[visit->rank];
#define ADVANCE(span, limit, call_of_item)                                                         \
    for (uint32_t i = (span).first = (span).end; i < (limit) && (call_of_item) < call;)            \
    (span).end = ++i
    ADVANCE(visit->sends, own->messages.end, trace->messages[i].send_call);
    ADVANCE(visit->posts, own->receives.end, trace->receives[i].post_call);
    ADVANCE(visit->collectives, own->collectives.end, trace->collectives[i].enter_call);
    ADVANCE(visit->dones, own->dones.end, analysis_done_call(trace, trace->dones[i]));
    ADVANCE(visit->marks, track->mark_count, track->marks[i].call);
#undef ADVANCE
}

Visit export_visit_before(const Timeline *timeline, int rank)
{
    const TraceRank *own = &timeline->trace->ranks[rank];
    uint32_t first = timeline->tracks[rank].calls.first;
    Visit visit = {.rank = rank,
                   .index = first - 1,
                   .sends.end = own->messages.first,
                   .posts.end = own->receives.first,
                   .collectives.end = own->collectives.first,
                   .dones.end = own->dones.first};
    advance(timeline, &visit, first);
    return visit;
}

bool export_visit_next(const Timeline *timeline, Visit *visit)
{
    if (!export_span_has(timeline->tracks[visit->rank].calls, visit->index + 1))
        return false;
    const TraceCall *call = &timeline->trace->ranks[visit->rank].calls[++visit->index];
    visit->start = call->start;
    visit->end = call->end;
    visit->site = call->site;
    advance(timeline, visit, visit->index + 1);
    return true;
}

uint32_t export_receive_arrow(const Timeline *timeline, uint32_t receive)
{
    uint32_t message = timeline->trace->receives[receive].message;
    bool takes = message != TRACE_NONE && timeline->trace->messages[message].receive == receive;
    return takes && export_has_arrow(timeline, message) ? message : TRACE_NONE;
}

uint32_t export_done_arrow(const Timeline *timeline, uint32_t done)
{
    TraceDone seen = timeline->trace->dones[done];
    return seen.kind == DONE_RECEIVE ? export_receive_arrow(timeline, seen.index) : TRACE_NONE;
}
