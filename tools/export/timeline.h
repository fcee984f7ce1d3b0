/* What every exporter draws: for each rank its calls in order, each with what began and what
 * completed in it, and the marks that point at the trouble.
 *
 * A message is drawn only if both its ends are, because viewers pair sends with receives by
 * counting them.
 */
#ifndef TOOLS_EXPORT_TIMELINE_H
#define TOOLS_EXPORT_TIMELINE_H

#include "tools/analysis/races.h"

typedef enum {
    CLASS_SEND,
    CLASS_RECEIVE,
    CLASS_WAIT,
    CLASS_POLLS,
    CLASS_COLLECTIVE,
    CLASS_OTHER,
    CLASS_COUNT
} CallClass;

CallClass export_site_class(const TraceSite *site);
const char *export_class_name(CallClass class);

/* The call's name, with a word on what the site stands for if not one whole call. The caller frees
 * it. */
char *export_site_name(const TraceSite *site);

typedef enum { MARK_RACE, MARK_UNRECEIVED, MARK_FAILURE, MARK_KINDS } MarkKind;

/* A mark lies at the end of its call. */
typedef struct {
    uint32_t message;     /* the first rival, or the one never received, or TRACE_NONE */
    uint32_t rival_count; /* the rest is for races alone */
    uint32_t number;      /* in the order they were found */
    uint8_t kind;
    uint8_t race_kind;
    bool before_failure;
} Mark;

typedef struct {
    Mark *items;
    size_t count, capacity;
} Marks;

/* What the marks say of the races on the tracks. Every receive may race, so these are packed. */
typedef struct {
    uint32_t *numbers; /* for each receive, 1 + its index in the rest, or 0 */
    Packed first_rival, rival_count, kind, before_failure;
    uint32_t count;
} RaceColumns;

typedef struct {
    TraceSpan calls;
} Track;

typedef struct {
    const Trace *trace;
    const TraceFilter *filter;
    Track *tracks; /* one for each rank; a rank that is left out has no calls */
    RaceColumns races;
    Marks *marks; /* see export_visit_marks */
} Timeline;

void export_timeline_init(Timeline *timeline, Trace *trace, const TraceFilter *filter);
void export_timeline_free(Timeline *timeline);

/* The call that shows a race: where its outcome was seen, or else where it was posted. */
uint32_t export_race_call(const Trace *trace, uint32_t receive);

/* Whether the rank's last call is where the run failed, or where the rank was when it stopped. */
bool export_rank_ends_badly(const Trace *trace, int rank);

const char *export_mark_name(MarkKind kind);

/* A sentence without its full stop. The caller frees it. */
char *export_mark_text(const Trace *trace, const Mark *mark);

/* One call. The spans index the trace's arrays. */
typedef struct {
    int rank;
    uint32_t index;
    uint64_t start, end;
    uint32_t site;
    TraceSpan sends, posts, collectives, dones;
    struct {
        uint32_t send, post, collective, done;
    } next; /* the call of the item after each span, or TRACE_NONE */
} Visit;

/* Walks a track. The first visit is no call; its spans hold all that precedes the track. */
Visit export_visit_before(const Timeline *timeline, int rank);
bool export_visit_next(const Timeline *timeline, Visit *visit);

/* The marks on a call. They last until this is called again. */
const Marks *export_visit_marks(const Timeline *timeline, const Visit *visit);

static inline bool export_has_arrow(const Timeline *timeline, uint32_t message)
{
    return analysis_filter_has_arrow(timeline->trace, timeline->filter, message);
}

/* The message whose arrow ends at this receive, or at this completion; otherwise TRACE_NONE. */
uint32_t export_receive_arrow(const Timeline *timeline, uint32_t receive);
uint32_t export_done_arrow(const Timeline *timeline, uint32_t done);

static inline uint64_t export_send_time(const Trace *trace, TraceMessage message)
{
    return analysis_call(trace, message.sender, message.send_call).start;
}

static inline bool export_span_has(TraceSpan span, uint32_t index)
{
    return index >= span.first && index < span.end;
}

#endif
