#include "libformat/lookahead.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "libformat/cursor.h"
#include "libformat/pending.h"

enum { STRETCH = 64 }; /* in postings */

typedef struct {
    Cursor *cursor;
    Pending pending;
    bool skips_named, ended;
} Scan;

struct Lookahead {
    const RankFile *file;
    uint64_t asked;
    Scan ahead;
    FILE *late;
    Match window[LOOKAHEAD_WINDOW];
};

static Match match_of(const Event *event)
{
    if (event->kind == EVENT_UNRESOLVED)
        return (Match){.kind = MATCH_UNRESOLVED};
    if (event->flags & FLAG_CANCELLED)
        return (Match){.kind = MATCH_CANCELLED};
    return (Match){MATCH_KNOWN, event->peer, event->tag};
}

static bool is_final(Match match)
{
    return match.kind >= MATCH_CANCELLED;
}

/* Moves past the next posting or the next news of a match, and gives that receive's ordinal. */
HOT bool scan_next(Scan *scan, uint64_t *ordinal, Match *match)
{
    for (const Event *event; !scan->ended && (event = format_cursor_next(scan->cursor));) {
        if (scan->skips_named && !(event->flags & (FLAG_ANY_SOURCE | FLAG_ANY_TAG)))
            continue;
        if (event->kind == EVENT_POST) {
            if (scan->pending.count >= PENDING_LIMIT)
                break;
            *ordinal =
                format_pending_post(&scan->pending, event->comm, event->peer, event->tag)->ordinal;
            *match = (Match){0};
            return true;
        }
        if (format_event_is_about_pending(event)) {
            Posted *posted = format_pending_find(&scan->pending, event);
            if (!posted)
                break;
            *ordinal = posted->ordinal;
            *match = match_of(event);
            if (format_event_ends_pending(event))
                format_pending_remove(&scan->pending, posted);
            return true;
        }
    }
    scan->ended = true;
    return false;
}

static void scan_close(Scan *scan)
{
    format_cursor_close(scan->cursor);
    format_pending_clear(&scan->pending);
}

static FILE *gather_late(const RankFile *file, bool skips_named)
{
    FILE *late = tmpfile();
    Scan scan = {.cursor = format_cursor_open(file, STREAM_CALLS), .skips_named = skips_named};
    uint64_t ordinal;
    Match match;
    bool written = late;
    while (written && scan_next(&scan, &ordinal, &match))
        if (match.kind && scan.pending.postings - ordinal >= LOOKAHEAD_WINDOW)
            written = pwrite(fileno(late), &match, sizeof match, (off_t)(ordinal * sizeof match)) ==
                      sizeof match;
    if (!written)
        base_fatal("cannot write a temporary file for %s: %s", file->path, strerror(errno));
    scan_close(&scan);
    return late;
}

Lookahead *format_lookahead_open(const RankFile *file)
{
    Lookahead *lookahead = base_alloc(1, sizeof *lookahead);
    lookahead->file = file;
    lookahead->ahead.cursor = format_cursor_open(file, STREAM_CALLS);
    return lookahead;
}

Lookahead *format_lookahead_open_for_wildcards(const RankFile *file)
{
    Lookahead *lookahead = format_lookahead_open(file);
    lookahead->ahead.skips_named = true;
    return lookahead;
}

/* It reads on for a stretch, so that most questions find their answer in the window. */
static __attribute__((noinline)) Match find(Lookahead *lookahead, uint64_t wanted)
{
    const Match *slot = &lookahead->window[wanted % LOOKAHEAD_WINDOW];
    Scan *ahead = &lookahead->ahead;
    uint64_t ordinal;
    Match match;
    for (uint64_t end = wanted;
         !is_final(*slot) && !ahead->ended && end < wanted + LOOKAHEAD_WINDOW;) {
        end = MIN(ahead->pending.postings + STRETCH, wanted + LOOKAHEAD_WINDOW);
        while (ahead->pending.postings < end && scan_next(ahead, &ordinal, &match))
            if (match.kind && ordinal >= wanted)
                lookahead->window[ordinal % LOOKAHEAD_WINDOW] = match;
    }
    if (is_final(*slot) || ahead->ended)
        return *slot;
    if (!lookahead->late)
        lookahead->late = gather_late(lookahead->file, ahead->skips_named);
    bool is_read =
        base_read_at(fileno(lookahead->late), &match, sizeof match, (off_t)(wanted * sizeof match));
    return is_read && match.kind ? match : *slot;
}

Match format_lookahead_next(Lookahead *lookahead)
{
    uint64_t wanted = lookahead->asked++;
    Match *slot = &lookahead->window[wanted % LOOKAHEAD_WINDOW];
    Match found = LIKELY(is_final(*slot)) ? *slot : find(lookahead, wanted);
    *slot = (Match){0};
    return found;
}

void format_lookahead_close(Lookahead *lookahead)
{
    scan_close(&lookahead->ahead);
    if (lookahead->late)
        fclose(lookahead->late);
    free(lookahead);
}
