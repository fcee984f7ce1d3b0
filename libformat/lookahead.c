#include "libformat/lookahead.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libformat/cursor.h"
#include "libformat/pending.h"

/* A Match in one word, where 0 is MATCH_UNKNOWN. */
typedef uint64_t Packed;

enum { KIND_SHIFT = 62, PEER_SHIFT = 32, PEER_MASK = (1 << 30) - 1 };

typedef struct {
    Cursor *cursor;
    Pending pending;
    bool ended;
} Scan;

struct Lookahead {
    const RankFile *file;
    uint64_t asked;
    Scan ahead;
    FILE *late;
    Packed window[LOOKAHEAD_WINDOW];
};

static Packed pack(const Event *event)
{
    if (event->kind == EVENT_UNRESOLVED)
        return (Packed)MATCH_UNRESOLVED << KIND_SHIFT;
    if (event->flags & FLAG_CANCELLED)
        return (Packed)MATCH_CANCELLED << KIND_SHIFT;
    return (Packed)MATCH_KNOWN << KIND_SHIFT | (Packed)(event->peer & PEER_MASK) << PEER_SHIFT |
           (uint32_t)event->tag;
}

static bool is_final(Packed match)
{
    return match >> KIND_SHIFT >= MATCH_CANCELLED;
}

/* Moves past the next posting or the next news of a match, and gives that receive's ordinal. */
HOT bool scan_next(Scan *scan, uint64_t *ordinal, Packed *match)
{
    for (const Event *event; !scan->ended && (event = format_cursor_next(scan->cursor));) {
        if (event->kind == EVENT_POST) {
            if (scan->pending.count >= PENDING_LIMIT)
                break;
            *ordinal =
                format_pending_post(&scan->pending, event->comm, event->peer, event->tag)->ordinal;
            *match = 0;
            return true;
        }
        if (format_event_is_about_pending(event)) {
            Posted *posted = format_pending_find(&scan->pending, event);
            if (!posted)
                break;
            *ordinal = posted->ordinal;
            *match = pack(event);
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

static FILE *gather_late(const RankFile *file)
{
    FILE *late = tmpfile();
    Scan scan = {.cursor = format_cursor_open(file, STREAM_CALLS)};
    uint64_t ordinal;
    Packed match;
    bool written = late;
    while (written && scan_next(&scan, &ordinal, &match))
        if (match && scan.pending.postings - ordinal >= LOOKAHEAD_WINDOW)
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

Match format_lookahead_next(Lookahead *lookahead)
{
    uint64_t wanted = lookahead->asked++;
    Packed *slot = &lookahead->window[wanted % LOOKAHEAD_WINDOW];
    Scan *ahead = &lookahead->ahead;
    uint64_t ordinal;
    Packed match;
    while (!is_final(*slot) && ahead->pending.postings < wanted + LOOKAHEAD_WINDOW &&
           scan_next(ahead, &ordinal, &match))
        if (ordinal >= wanted)
            lookahead->window[ordinal % LOOKAHEAD_WINDOW] = match;

    Packed found = *slot;
    *slot = 0;
    if (!is_final(found) && !ahead->ended) {
        if (!lookahead->late)
            lookahead->late = gather_late(lookahead->file);
        if (base_read_at(fileno(lookahead->late), &match, sizeof match,
                         (off_t)(wanted * sizeof match)) &&
            match)
            found = match;
    }
    return (Match){(MatchKind)(found >> KIND_SHIFT), (int32_t)(found >> PEER_SHIFT & PEER_MASK),
                   (int32_t)found};
}

void format_lookahead_close(Lookahead *lookahead)
{
    scan_close(&lookahead->ahead);
    if (lookahead->late)
        fclose(lookahead->late);
    free(lookahead);
}
