#include "tools/analysis/precedence.h"

#include <stdlib.h>

/* A receive looks at no more than this many that stay in a list for the next to look at again. */
enum { MAX_REVISITS = 256 };

/* Lists of a rank's receives that were pending when a later one was posted, latest first. */
typedef struct {
    Map heads;      /* each 1 + a receive, or LIST_END */
    uint32_t *next; /* by the receive's index on its rank, in the same form */
} Lists;

static const uint32_t LIST_END = TRACE_NONE;

typedef struct {
    Trace *trace;
    TraceOrder *order;
    uint32_t first; /* the rank's first receive */
    Lists by_pattern, by_sender;
    unsigned wildcards; /* a bit for each combination of FLAG_ANY_ bits that the rank uses */
} Builder;

static void push(Builder *builder, Lists *lists, uint32_t comm, uint64_t key, uint32_t receive,
                 bool alone)
{
    MapEntry *head = base_map_put(&lists->heads, comm, key);
    lists->next[receive - builder->first] =
        head->number && !alone ? (uint32_t)head->number : LIST_END;
    head->number = receive + 1;
}

/* Needs each pending receive in a list whose message, if `limit` is given, was sent before that
 * one. The caller's own match then stands for those, so they leave the list. */
static inline void need_list(Builder *builder, Lists *lists, TraceReceive receive, uint64_t key,
                             uint32_t limit)
{
    MapEntry *head = lists->heads.count ? base_map_probe(&lists->heads, receive.comm, key) : NULL;
    if (!head || !head->number)
        return;
    uint32_t first = (uint32_t)head->number;
    uint32_t *link = &first;
    for (int revisits = 0; *link != LIST_END && revisits < MAX_REVISITS;) {
        uint32_t index = *link - 1;
        TraceReceive earlier = analysis_receive(builder->trace, index);
        uint32_t *next = &lists->next[index - builder->first];
        bool pending = earlier.done_call >= receive.post_call;
        bool needed = pending && (limit == TRACE_NONE || earlier.message < limit);
        if (needed)
            analysis_packed_set(&builder->order->needs, builder->order->need_count++, index);
        if (!pending || (needed && limit != TRACE_NONE)) {
            *link = *next;
        } else {
            link = next;
            revisits++;
        }
    }
    head->number = first;
}

static void find_needs(Builder *builder, uint32_t index)
{
    TraceReceive receive = analysis_receive(builder->trace, index);
    TraceMessage message = analysis_message(builder->trace, receive.message);
    for (unsigned any = 0; any <= (FLAG_ANY_SOURCE | FLAG_ANY_TAG); any++)
        if (builder->wildcards & 1U << any)
            need_list(builder, &builder->by_pattern, receive,
                      base_pair(any & FLAG_ANY_SOURCE ? WILDCARD : message.sender,
                                any & FLAG_ANY_TAG ? WILDCARD : message.tag),
                      TRACE_NONE);
    if (receive.tag == WILDCARD)
        need_list(builder, &builder->by_sender, receive, (uint64_t)message.sender, receive.message);
}

/* A receive that matched needs all the earlier ones of its pattern, and so stands for them. */
static void remember(Builder *builder, uint32_t index, bool any_tag_used)
{
    TraceReceive receive = analysis_receive(builder->trace, index);
    bool matched = receive.message != TRACE_NONE;
    builder->wildcards |= 1U << format_wildcard_flags(receive.source, receive.tag);
    push(builder, &builder->by_pattern, receive.comm, base_pair(receive.source, receive.tag), index,
         matched);
    if (matched && any_tag_used)
        push(builder, &builder->by_sender, receive.comm,
             (uint64_t)analysis_message(builder->trace, receive.message).sender, index, false);
}

static void build_rank(Builder *builder, TraceSpan span)
{
    Trace *trace = builder->trace;
    bool any_tag_used = false;
    for (uint32_t i = span.first; i < span.end; i++)
        any_tag_used |= analysis_receive(trace, i).tag == WILDCARD;
    builder->first = span.first;
    builder->wildcards = 0;
    Lists *lists[] = {&builder->by_pattern, &builder->by_sender};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        lists[i]->next = base_alloc(span.end - span.first, sizeof(uint32_t));

    for (uint32_t i = span.first; i < span.end; i++) {
        TraceReceive receive = analysis_receive(trace, i);
        analysis_packed_set(&builder->order->first_need, i, builder->order->need_count);
        if (receive.message != TRACE_NONE && builder->wildcards)
            find_needs(builder, i);
        if (i + 1 == span.end || receive.done_call < analysis_receive(trace, i + 1).post_call)
            continue;
        trace->receives.flags[i] |= RECEIVE_OVERLAPS;
        if (analysis_has_match(receive) && !(receive.flags & RECEIVE_PROBE))
            remember(builder, i, any_tag_used);
    }
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        free(lists[i]->next);
        base_map_clear(&lists[i]->heads);
    }
}

void analysis_precedence_build(Trace *trace, TraceOrder *order)
{
    Builder builder = {.trace = trace, .order = order};
    for (int rank = 0; rank < trace->size; rank++)
        build_rank(&builder, trace->ranks[rank].receives);
    analysis_packed_set(&order->first_need, trace->receive_count, order->need_count);
}
