#include "libformat/pending.h"

#include <stdlib.h>

#include "libbase/support.h"

/* A search that would go further than this along a pattern's lists indexes the pattern instead. */
enum { SHORT_SEARCH = 8 };

Pattern *format_pending_add_pattern(Pending *pending, uint32_t comm, int32_t peer, int32_t tag)
{
    Pattern *pattern = pending->free_patterns;
    if (pattern)
        pending->free_patterns = pattern->next_free;
    else
        pattern = base_alloc(1, sizeof *pattern);
    *pattern = (Pattern){
        .comm = comm, .peer = peer, .tag = tag, .wildcards = format_wildcard_flags(peer, tag)};
    base_map_put(&pending->patterns, comm, base_pair(peer, tag))->pointer = pattern;
    return pattern;
}

void format_pending_index(Pending *pending, Posted *posted)
{
    base_map_put(&pending->by_seq, (uintptr_t)posted->pattern, posted->seq)->pointer = posted;
}

void format_pending_settle(Pending *pending, Posted *posted)
{
    if (posted->settled)
        return;
    Pattern *pattern = posted->pattern;
    format_posted_remove(&pattern->lists[false], posted);
    format_posted_append(&pattern->lists[true], posted);
    posted->settled = true;
    pending->open[pattern->wildcards]--;
}

void format_pending_drop_pattern(Pending *pending, Pattern *pattern)
{
    base_map_remove(&pending->patterns, pattern->comm, base_pair(pattern->peer, pattern->tag));
    pattern->next_free = pending->free_patterns;
    pending->free_patterns = pattern;
    pending->recent = NULL;
}

static void each_of(Pattern *pattern, void (*visit)(Posted *, void *), void *context)
{
    for (int settled = true; settled >= false; settled--)
        for (Posted *posted = pattern->lists[settled].first, *next; posted; posted = next) {
            next = posted->next;
            visit(posted, context);
        }
}

static void visit_index(Posted *posted, void *pending)
{
    format_pending_index(pending, posted);
}

Posted *format_pending_search(Pending *pending, const Event *event)
{
    Pattern *pattern = format_pending_pattern(pending, event->comm, format_event_posted_peer(event),
                                              format_event_posted_tag(event));
    if (!pattern)
        return NULL;
    uint32_t seq = pattern->expected_seq + (uint32_t)event->seq;
    for (int settled = false; settled <= true; settled++) {
        Posted *posted = pattern->lists[settled].first;
        for (int steps = 0; posted && steps < SHORT_SEARCH; steps++, posted = posted->next)
            if (posted->seq == seq)
                return posted;
    }
    if (!pattern->indexed)
        each_of(pattern, visit_index, pending);
    pattern->indexed = true;
    return base_map_get(&pending->by_seq, (uintptr_t)pattern, seq);
}

void format_pending_each(Pending *pending, void (*visit)(Posted *, void *), void *context)
{
    for (size_t i = 0; i < pending->patterns.capacity; i++)
        if (pending->patterns.entries[i].pointer)
            each_of(pending->patterns.entries[i].pointer, visit, context);
}

static void visit_free(Posted *posted, void *unused)
{
    (void)unused;
    free(posted);
}

void format_pending_clear(Pending *pending)
{
    format_pending_each(pending, visit_free, NULL);
    for (size_t i = 0; i < pending->patterns.capacity; i++)
        free(pending->patterns.entries[i].pointer);
    for (Posted *posted = pending->free_posted, *next; posted; posted = next) {
        next = posted->next;
        free(posted);
    }
    for (Pattern *pattern = pending->free_patterns, *next; pattern; pattern = next) {
        next = pattern->next_free;
        free(pattern);
    }
    base_map_clear(&pending->patterns);
    base_map_clear(&pending->by_seq);
    *pending = (Pending){0};
}
