#include "liblog/pending.h"

#include <stdlib.h>

#include "liblog/support.h"

/* A search that would go further than this along a pattern's lists indexes the pattern instead. */
enum { SHORT_SEARCH = 8 };

static void list_append(PostedList *list, Posted *posted)
{
    posted->previous = list->last;
    posted->next = NULL;
    *(list->last ? &list->last->next : &list->first) = posted;
    list->last = posted;
}

static void list_remove(PostedList *list, Posted *posted)
{
    *(posted->previous ? &posted->previous->next : &list->first) = posted->next;
    *(posted->next ? &posted->next->previous : &list->last) = posted->previous;
}

static uint64_t *open_count(Pending *pending, const Pattern *pattern)
{
    return &pending->open[log_wildcard_flags(pattern->peer, pattern->tag)];
}

static Pattern *add_pattern(Pending *pending, uint32_t comm, int32_t peer, int32_t tag)
{
    Pattern *pattern = pending->free_patterns;
    if (pattern)
        pending->free_patterns = pattern->next_free;
    else
        pattern = log_alloc(1, sizeof *pattern);
    *pattern = (Pattern){.comm = comm, .peer = peer, .tag = tag};
    log_map_put(&pending->patterns, comm, log_pair(peer, tag))->pointer = pattern;
    return pattern;
}

static void index_turn(Pending *pending, Posted *posted)
{
    log_map_put(&pending->turns, (uintptr_t)posted->pattern, posted->turn)->pointer = posted;
}

Posted *log_pending_post(Pending *pending, uint32_t comm, int32_t peer, int32_t tag)
{
    Pattern *pattern = log_pending_pattern(pending, comm, peer, tag);
    if (!pattern)
        pattern = add_pattern(pending, comm, peer, tag);
    pending->recent = pattern;

    Posted *posted = pending->free_posted;
    if (posted)
        pending->free_posted = posted->next;
    else
        posted = log_alloc(1, sizeof *posted);
    *posted =
        (Posted){.pattern = pattern, .ordinal = pending->postings++, .turn = pattern->next_turn++};
    list_append(&pattern->lists[false], posted);
    if (pattern->indexed)
        index_turn(pending, posted);
    pattern->count++;
    pending->count++;
    ++*open_count(pending, pattern);
    return posted;
}

void log_pending_settle(Pending *pending, Posted *posted)
{
    if (posted->settled)
        return;
    Pattern *pattern = posted->pattern;
    list_remove(&pattern->lists[false], posted);
    list_append(&pattern->lists[true], posted);
    posted->settled = true;
    --*open_count(pending, pattern);
}

void log_pending_remove(Pending *pending, Posted *posted)
{
    Pattern *pattern = posted->pattern;
    list_remove(&pattern->lists[posted->settled], posted);
    *open_count(pending, pattern) -= !posted->settled;
    if (pattern->indexed)
        log_map_remove(&pending->turns, (uintptr_t)pattern, posted->turn);
    pattern->expected_turn = posted->turn + 1;
    posted->next = pending->free_posted;
    pending->free_posted = posted;
    pending->count--;
    if (--pattern->count > 0)
        return;
    log_map_remove(&pending->patterns, pattern->comm, log_pair(pattern->peer, pattern->tag));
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
    index_turn(pending, posted);
}

Posted *log_pending_find(Pending *pending, const Event *event)
{
    Pattern *pattern = log_pending_pattern(pending, event->comm, log_event_posted_peer(event),
                                           log_event_posted_tag(event));
    if (!pattern)
        return NULL;
    uint32_t turn = pattern->expected_turn + (uint32_t)event->turn;
    for (int settled = false; settled <= true; settled++) {
        Posted *posted = pattern->lists[settled].first;
        for (int steps = 0; posted && steps < SHORT_SEARCH; steps++, posted = posted->next)
            if (posted->turn == turn)
                return posted;
    }
    if (!pattern->indexed)
        each_of(pattern, visit_index, pending);
    pattern->indexed = true;
    return log_map_get(&pending->turns, (uintptr_t)pattern, turn);
}

void log_pending_each(Pending *pending, void (*visit)(Posted *, void *), void *context)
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

void log_pending_clear(Pending *pending)
{
    log_pending_each(pending, visit_free, NULL);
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
    log_map_clear(&pending->patterns);
    log_map_clear(&pending->turns);
    *pending = (Pending){0};
}
