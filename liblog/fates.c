#include "liblog/fates.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "liblog/cursor.h"
#include "liblog/pending.h"

/* A Fate in one word, where 0 is FATE_UNKNOWN. */
typedef uint64_t Packed;

enum { KIND_SHIFT = 62, PEER_SHIFT = 32, PEER_MASK = (1 << 30) - 1 };

typedef struct {
    Cursor *cursor;
    Pending pending;
    bool ended;
} Scan;

struct Fates {
    const RankFile *file;
    uint64_t asked;
    Scan ahead;
    FILE *late;
    Packed window[FATES_WINDOW];
};

static Packed pack(const Event *event)
{
    if (event->kind == EVENT_DEBT)
        return (Packed)FATE_OWED << KIND_SHIFT;
    if (event->flags & FLAG_CANCELLED)
        return (Packed)FATE_CANCELLED << KIND_SHIFT;
    return (Packed)FATE_MATCHED << KIND_SHIFT | (Packed)(event->peer & PEER_MASK) << PEER_SHIFT |
           (uint32_t)event->tag;
}

static bool is_final(Packed fate)
{
    return fate >> KIND_SHIFT >= FATE_CANCELLED;
}

/* Moves past the next posting or the next news of a fate, and gives that receive's ordinal. */
HOT bool scan_next(Scan *scan, uint64_t *ordinal, Packed *fate)
{
    for (const Event *event; !scan->ended && (event = log_cursor_next(scan->cursor));) {
        if (event->kind == EVENT_POST) {
            if (scan->pending.count >= LOG_MAX_PENDING)
                break;
            *ordinal =
                log_pending_post(&scan->pending, event->comm, event->peer, event->tag)->ordinal;
            *fate = 0;
            return true;
        }
        if (log_event_is_about_pending(event)) {
            Posted *posted = log_pending_find(&scan->pending, event);
            if (!posted)
                break;
            *ordinal = posted->ordinal;
            *fate = pack(event);
            if (log_event_ends_pending(event))
                log_pending_remove(&scan->pending, posted);
            return true;
        }
    }
    scan->ended = true;
    return false;
}

static void scan_close(Scan *scan)
{
    log_cursor_close(scan->cursor);
    log_pending_clear(&scan->pending);
}

static FILE *gather_late(const RankFile *file)
{
    FILE *late = tmpfile();
    Scan scan = {.cursor = log_cursor_open(file, STREAM_CALLS)};
    uint64_t ordinal;
    Packed fate;
    bool written = late;
    while (written && scan_next(&scan, &ordinal, &fate))
        if (fate && scan.pending.postings - ordinal >= FATES_WINDOW)
            written = pwrite(fileno(late), &fate, sizeof fate, (off_t)(ordinal * sizeof fate)) ==
                      sizeof fate;
    if (!written)
        log_fatal("cannot write a temporary file for %s: %s", file->path, strerror(errno));
    scan_close(&scan);
    return late;
}

Fates *log_fates_open(const RankFile *file)
{
    Fates *fates = log_alloc(1, sizeof *fates);
    fates->file = file;
    fates->ahead.cursor = log_cursor_open(file, STREAM_CALLS);
    return fates;
}

Fate log_fates_next(Fates *fates)
{
    uint64_t wanted = fates->asked++;
    Packed *slot = &fates->window[wanted % FATES_WINDOW];
    Scan *ahead = &fates->ahead;
    uint64_t ordinal;
    Packed fate;
    while (!is_final(*slot) && ahead->pending.postings < wanted + FATES_WINDOW &&
           scan_next(ahead, &ordinal, &fate))
        if (ordinal >= wanted)
            fates->window[ordinal % FATES_WINDOW] = fate;

    Packed found = *slot;
    *slot = 0;
    if (!is_final(found) && !ahead->ended) {
        if (!fates->late)
            fates->late = gather_late(fates->file);
        if (log_read_at(fileno(fates->late), &fate, sizeof fate, (off_t)(wanted * sizeof fate)) &&
            fate)
            found = fate;
    }
    return (Fate){(FateKind)(found >> KIND_SHIFT), (int32_t)(found >> PEER_SHIFT & PEER_MASK),
                  (int32_t)found};
}

void log_fates_close(Fates *fates)
{
    scan_close(&fates->ahead);
    if (fates->late)
        fclose(fates->late);
    free(fates);
}
