#include "tools/analysis/rivals.h"

#include <stdlib.h>
#include <string.h>

#include "tools/analysis/grow.h"
#include "tools/analysis/precedence.h"

/* With more receives pending than this, none is taken to stand in a rival's way. That can only add
 * rivals, and keeps the time linear. */
enum { MAX_PENDING = 256 };

/* The candidates of a rank's receives that have one communicator and tag, by rising sender. */
typedef struct {
    uint32_t first_user; /* the earliest receive that asks */
    uint32_t count;
    Rival *items;
} Candidates;

typedef struct {
    uint32_t receive, comm;
    int32_t source, tag;
    uint32_t message;
    Point cause; /* of its match; past the rank's end if it never has one */
    bool late;
} PendingReceive;

/* The receives that are pending where the walk is, among some that have not been posted yet. */
typedef struct {
    PendingReceive *items;
    size_t count, capacity, live;
    bool asks_any_tag, asks_tag;
} Pendings;

struct Rivals {
    const Trace *trace;
    Map candidates;
    Pendings *pendings; /* for each rank */
    Rival *found;
};

static bool can_race(TraceReceive receive)
{
    return receive.flags & RECEIVE_CANCELLED ||
           (receive.source == WILDCARD && receive.message != TRACE_NONE);
}

static bool can_obstruct(const Rivals *rivals, int rank, uint32_t receive)
{
    const Pendings *pendings = &rivals->pendings[rank];
    uint32_t flags = analysis_receive(rivals->trace, receive).flags;
    return (pendings->asks_tag || pendings->asks_any_tag) && flags & RECEIVE_OVERLAPS &&
           !(flags & (RECEIVE_PROBE | RECEIVE_ORPHAN));
}

static Candidates *candidates_of(const Rivals *rivals, int rank, uint32_t comm, int32_t tag)
{
    return base_map_get(&rivals->candidates, comm, base_pair(rank, tag));
}

static void offer(const Trace *trace, Candidates *list, uint32_t index)
{
    if (!list)
        return;
    TraceMessage message = analysis_message(trace, index);
    uint32_t at = 0;
    for (uint32_t end = list->count; at < end;) {
        uint32_t middle = at + (end - at) / 2;
        if (list->items[middle].sender < message.sender)
            at = middle + 1;
        else
            end = middle;
    }
    if (at == list->count || list->items[at].sender != message.sender) {
        list->items = analysis_grow(list->items, list->count, sizeof *list->items);
        memmove(list->items + at + 1, list->items + at, (list->count++ - at) * sizeof *list->items);
    } else if (list->items[at].message < index) {
        return;
    }
    list->items[at] = (Rival){message.sender, analysis_start_point(message.send_call), index,
                              analysis_call(trace, message.sender, message.send_call).site};
}

static void make_candidate(Rivals *rivals, uint32_t index)
{
    TraceMessage message = analysis_message(rivals->trace, index);
    int rank = message.receiver;
    if (rivals->pendings[rank].asks_tag)
        offer(rivals->trace, candidates_of(rivals, rank, message.comm, message.tag), index);
    if (rivals->pendings[rank].asks_any_tag)
        offer(rivals->trace, candidates_of(rivals, rank, message.comm, WILDCARD), index);
}

static void note_users(Rivals *rivals, int rank)
{
    TraceSpan own = rivals->trace->ranks[rank].receives;
    for (uint32_t i = own.first; i < own.end; i++) {
        TraceReceive receive = analysis_receive(rivals->trace, i);
        if (!can_race(receive))
            continue;
        rivals->pendings[rank].asks_any_tag |= receive.tag == WILDCARD;
        rivals->pendings[rank].asks_tag |= receive.tag != WILDCARD;
        MapEntry *entry =
            base_map_put(&rivals->candidates, receive.comm, base_pair(rank, receive.tag));
        if (!entry->pointer) {
            Candidates *list = entry->pointer = base_alloc(1, sizeof *list);
            list->first_user = i;
        }
    }
    for (uint32_t i = own.first; i < own.end; i++)
        if (analysis_receive(rivals->trace, i).done_call == TRACE_NONE)
            analysis_rivals_pass_done(rivals, rank, i);
}

Rivals *analysis_rivals_open(const Trace *trace)
{
    Rivals *rivals = base_alloc(1, sizeof *rivals);
    *rivals = (Rivals){.trace = trace,
                       .pendings = base_alloc((size_t)trace->size, sizeof *rivals->pendings),
                       .found = base_alloc((size_t)trace->size, sizeof *rivals->found)};
    for (int rank = 0; rank < trace->size; rank++)
        note_users(rivals, rank);
    if (!rivals->candidates.count && !trace->cancels.count) {
        analysis_rivals_close(rivals);
        return NULL;
    }
    for (uint32_t i = 0; i < trace->message_count; i++)
        if (analysis_message(trace, i).receive == TRACE_NONE)
            make_candidate(rivals, i);
    return rivals;
}

/* Each list of candidates went with its first user. */
void analysis_rivals_close(Rivals *rivals)
{
    for (int rank = 0; rank < rivals->trace->size; rank++)
        free(rivals->pendings[rank].items);
    base_map_clear(&rivals->candidates);
    free(rivals->pendings);
    free(rivals->found);
    free(rivals);
}

void analysis_rivals_pass_done(Rivals *rivals, int rank, uint32_t receive)
{
    if (!can_obstruct(rivals, rank, receive))
        return;
    TraceReceive posted = analysis_receive(rivals->trace, receive);
    Pendings *pendings = &rivals->pendings[rank];
    pendings->items = base_reserve(pendings->items, &pendings->capacity, pendings->count + 1,
                                   sizeof *pendings->items);
    Point cause = analysis_has_match(posted) ? analysis_match_cause(rivals->trace, rank, receive)
                                             : (Point){rank, TRACE_NONE};
    pendings->items[pendings->count++] = (PendingReceive){
        receive, posted.comm, posted.source, posted.tag, posted.message, cause, false};
    pendings->live++;
}

static void forget_from(Pendings *pendings, uint32_t receive)
{
    size_t kept = 0;
    for (size_t i = 0; i < pendings->count; i++)
        if (pendings->items[i].receive < receive)
            pendings->items[kept++] = pendings->items[i];
    pendings->count = kept;
}

/* As much of it as analysis_match_needs looks at, without unpacking it again. */
static TraceReceive as_posted(const PendingReceive *pending)
{
    return (TraceReceive){.source = pending->source,
                          .tag = pending->tag,
                          .comm = pending->comm,
                          .message = pending->message};
}

/* Whether one of the first `count` pending receives is late and must match before `receive` can
 * take the message. */
static bool is_obstructed(const Trace *trace, const Pendings *pendings, size_t count,
                          TraceReceive receive, uint32_t message)
{
    for (size_t i = 0; i < count; i++)
        if (pendings->items[i].late &&
            analysis_match_needs(trace, receive, message, as_posted(&pendings->items[i])))
            return true;
    return false;
}

static int compare_pending(const void *left, const void *right)
{
    return ((const PendingReceive *)left)->receive < ((const PendingReceive *)right)->receive ? -1
                                                                                              : 1;
}

/* Whether some pending receive is late, and some could want a rival of this receive. One that could
 * take whatever the receive can has matched before it, unless the receive was cancelled. */
static bool may_be_obstructed(Pendings *pendings, uint32_t index, TraceReceive receive,
                              const After *after)
{
    bool late = false;
    bool in_the_way = false;
    for (size_t i = 0; i < pendings->count; i++) {
        PendingReceive *other = &pendings->items[i];
        if (other->receive >= index || other->comm != receive.comm) {
            other->late = false;
            continue;
        }
        other->late = analysis_is_after(after, other->cause);
        late |= other->late;
        bool covers = other->source == WILDCARD && receive.message != TRACE_NONE &&
                      (other->tag == WILDCARD || other->tag == receive.tag) && !other->late;
        in_the_way |= !covers && (other->tag == receive.tag || other->tag == WILDCARD ||
                                  receive.tag == WILDCARD);
    }
    return late && in_the_way;
}

/* An earlier receive is late if it matches only after this one does, or never. Until then it
 * stands in the way of the messages that it could take, and of the matches that need it. */
static uint32_t drop_obstructed(Rivals *rivals, uint32_t index, const After *after, uint32_t count)
{
    const Trace *trace = rivals->trace;
    TraceReceive receive = analysis_receive(trace, index);
    Pendings *pendings = &rivals->pendings[after->own.rank];
    if (!count || !pendings->live || pendings->live > MAX_PENDING ||
        !may_be_obstructed(pendings, index, receive, after))
        return count;
    forget_from(pendings, index);
    qsort(pendings->items, pendings->count, sizeof *pendings->items, compare_pending);
    for (size_t i = 0; i < pendings->count; i++) {
        PendingReceive *pending = &pendings->items[i];
        TraceReceive earlier = as_posted(pending);
        if (!pending->late && earlier.message != TRACE_NONE)
            pending->late = is_obstructed(trace, pendings, i, earlier, earlier.message);
    }
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++)
        if (!is_obstructed(trace, pendings, pendings->count, receive, rivals->found[i].message))
            rivals->found[kept++] = rivals->found[i];
    return kept;
}

/* Copies the candidates that fit the source and need not wait for the match, and counts them. */
static uint32_t keep_possible(const Candidates *list, int32_t source, int32_t matched, After after,
                              Rival *found)
{
    Rival *next = found;
    const Rival *items = list->items;
    for (size_t i = 0, count = list->count; i < count; i++) {
        Rival candidate = items[i];
        if (candidate.sender != matched && (source == WILDCARD || source == candidate.sender) &&
            !analysis_is_after(&after, (Point){candidate.sender, candidate.point}))
            *next++ = items[i];
    }
    return (uint32_t)(next - found);
}

static uint32_t find(Rivals *rivals, uint32_t index, const After *after)
{
    TraceReceive receive = analysis_receive(rivals->trace, index);
    int rank = after->own.rank;
    int32_t matched = receive.message == TRACE_NONE
                          ? WILDCARD
                          : analysis_message(rivals->trace, receive.message).sender;
    Candidates *list = candidates_of(rivals, rank, receive.comm, receive.tag);
    uint32_t count = keep_possible(list, receive.source, matched, *after, rivals->found);
    if (list->first_user == index) {
        base_map_remove(&rivals->candidates, receive.comm, base_pair(rank, receive.tag));
        free(list->items);
        free(list);
    }
    return drop_obstructed(rivals, index, after, count);
}

const Rival *analysis_rivals_pass_post(Rivals *rivals, uint32_t receive, const After *after,
                                       uint32_t *count)
{
    TraceReceive posted = analysis_receive(rivals->trace, receive);
    Pendings *pendings = &rivals->pendings[after->own.rank];
    pendings->live -= can_obstruct(rivals, after->own.rank, receive);
    if (pendings->count > 2 * pendings->live)
        forget_from(pendings, receive);
    *count = can_race(posted) ? find(rivals, receive, after) : 0;
    if (posted.message != TRACE_NONE && !(posted.flags & RECEIVE_PROBE))
        make_candidate(rivals, posted.message);
    return rivals->found;
}
