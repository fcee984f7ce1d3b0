/* The receives that a rank has posted and not yet observed, tracked alike by the recorder and by
 * readers so that an event can refer to one in a way that repeats.
 *
 * Receives posted with the same communicator, source and tag share a pattern and take consecutive
 * sequence numbers in it. An event names a receive by its pattern and by `seq`: its number, less
 * the one after the number that last left. That is 0 as long as they leave in order. A pattern with
 * no receive starts afresh, so it need not be kept, and memory follows the number of pending
 * receives alone. A zeroed Pending is empty.
 */
#ifndef LIBFORMAT_PENDING_H
#define LIBFORMAT_PENDING_H

#include "libformat/event.h"
#include "libbase/map.h"
#include "libbase/support.h"

/* Up to this many patterns stay when they empty, since a loop will post them again. */
enum { PENDING_KEPT_PATTERNS = 256 };

typedef struct Posted Posted;
typedef struct Pattern Pattern;

typedef struct {
    Posted *first, *last;
} PostedList;

struct Pattern {
    uint32_t comm;
    int32_t peer, tag; /* may be WILDCARD */
    uint32_t next_seq, expected_seq;
    uint32_t count;
    uint8_t wildcards; /* its FLAG_ANY_ bits */
    bool indexed;      /* its receives are in Pending.by_seq */
    /* In posting order those whose match is unknown, and then the rest in any order. */
    PostedList lists[2];
    Pattern *next_free;
};

struct Posted {
    Pattern *pattern;
    Posted *previous, *next;
    uint64_t ordinal; /* among all the rank's postings */
    uint32_t seq;
    bool settled;
    union { /* the owner's */
        void *pointer;
        int64_t number;
    };
};

typedef struct {
    uint64_t postings, count;
    /* How many receives have no known match, by the FLAG_ANY_ bits of their pattern. */
    uint64_t open[(FLAG_ANY_SOURCE | FLAG_ANY_TAG) + 1];
    Map patterns, by_seq;
    Pattern *recent, *free_patterns;
    Posted *free_posted;
} Pending;

/* Takes a receive off its pattern's list of those whose match is unknown. */
void format_pending_settle(Pending *pending, Posted *posted);

/* Calls `visit` for each receive, in no particular order. It may settle the one it is given. */
void format_pending_each(Pending *pending, void (*visit)(Posted *, void *), void *context);
void format_pending_clear(Pending *pending);

static inline Pattern *format_pending_pattern(const Pending *pending, uint32_t comm, int32_t peer,
                                              int32_t tag)
{
    Pattern *recent = pending->recent;
    if (recent && recent->comm == comm && recent->peer == peer && recent->tag == tag)
        return recent;
    return base_map_get(&pending->patterns, comm, base_pair(peer, tag));
}

/* The rare parts of what follows, which runs for every message. */
Pattern *format_pending_add_pattern(Pending *pending, uint32_t comm, int32_t peer, int32_t tag);
void format_pending_drop_pattern(Pending *pending, Pattern *pattern);
void format_pending_index(Pending *pending, Posted *posted);
Posted *format_pending_search(Pending *pending, const Event *event);

HOT void format_posted_append(PostedList *list, Posted *posted)
{
    posted->previous = list->last;
    posted->next = NULL;
    *(list->last ? &list->last->next : &list->first) = posted;
    list->last = posted;
}

HOT void format_posted_remove(PostedList *list, Posted *posted)
{
    *(posted->previous ? &posted->previous->next : &list->first) = posted->next;
    *(posted->next ? &posted->next->previous : &list->last) = posted->previous;
}

HOT Posted *format_pending_post(Pending *pending, uint32_t comm, int32_t peer, int32_t tag)
{
    Pattern *pattern = format_pending_pattern(pending, comm, peer, tag);
    if (!pattern)
        pattern = format_pending_add_pattern(pending, comm, peer, tag);
    pending->recent = pattern;

    Posted *posted = pending->free_posted;
    if (LIKELY(posted))
        pending->free_posted = posted->next;
    else
        posted = base_alloc(1, sizeof *posted);
    posted->pattern = pattern;
    posted->ordinal = pending->postings++;
    posted->seq = pattern->next_seq++;
    posted->settled = false;
    format_posted_append(&pattern->lists[false], posted);
    if (UNLIKELY(pattern->indexed))
        format_pending_index(pending, posted);
    pattern->count++;
    pending->count++;
    pending->open[pattern->wildcards]++;
    return posted;
}

HOT void format_pending_remove(Pending *pending, Posted *posted)
{
    Pattern *pattern = posted->pattern;
    format_posted_remove(&pattern->lists[posted->settled], posted);
    pending->open[pattern->wildcards] -= !posted->settled;
    if (UNLIKELY(pattern->indexed))
        base_map_remove(&pending->by_seq, (uintptr_t)pattern, posted->seq);
    pattern->expected_seq = posted->seq + 1;
    posted->next = pending->free_posted;
    pending->free_posted = posted;
    pending->count--;
    if (--pattern->count > 0)
        return;
    pattern->next_seq = pattern->expected_seq = 0;
    pattern->indexed = false;
    if (pending->patterns.count > PENDING_KEPT_PATTERNS)
        format_pending_drop_pattern(pending, pattern);
}

/* The receive that an event refers to, or NULL if the record makes no sense. */
HOT Posted *format_pending_find(Pending *pending, const Event *event)
{
    Pattern *pattern = format_pending_pattern(pending, event->comm, format_event_posted_peer(event),
                                              format_event_posted_tag(event));
    Posted *oldest = pattern ? pattern->lists[false].first : NULL;
    if (LIKELY(oldest && oldest->seq == pattern->expected_seq + (uint32_t)event->seq))
        return oldest;
    return format_pending_search(pending, event);
}

/* An event that refers to `posted`, with the source and tag that it was posted with. */
static inline Event format_pending_event(const Posted *posted, EventKind kind)
{
    const Pattern *pattern = posted->pattern;
    return (Event){.kind = (uint8_t)kind,
                   .flags = pattern->wildcards,
                   .comm = pattern->comm,
                   .peer = pattern->peer,
                   .tag = pattern->tag,
                   .seq = (int32_t)(posted->seq - pattern->expected_seq)};
}

/* Whether an event refers to a pending receive, and whether that receive then leaves. */
static inline bool format_event_is_about_pending(const Event *event)
{
    return (event->kind == EVENT_RECEIVE && !(event->flags & FLAG_DIRECT)) ||
           event->kind == EVENT_PEEK || (event->kind >= EVENT_MATCH && event->kind <= EVENT_DROP);
}

static inline bool format_event_ends_pending(const Event *event)
{
    return event->kind == EVENT_RECEIVE || event->kind == EVENT_DROP;
}

#endif
