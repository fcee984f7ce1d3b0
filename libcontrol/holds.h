/* How a hunt and the recorder tell each other about the order of a rank's threads.
 *
 * Any thread may be slow at any moment, so holding one up never makes a run illegal. If thread A
 * took a lock 60 ms before thread B, then holding A there for longer lets B have it first. The same
 * goes for a chunk of a loop, for a task, and in a serial run for a store.
 *
 * MPIRR_HOLDS names a folder. The hunt may put a file of Holds there, and each rank with threads
 * appends ThreadNotes to a file of its own. Neither is part of a record.
 */
#ifndef LIBCONTROL_HOLDS_H
#define LIBCONTROL_HOLDS_H

#include <stdbool.h>

#include "libformat/status.h"

#define HOLDS_FILE_FORMAT "%s/holds"
#define NOTES_FILE_FORMAT "%s/threads-%d"

/* The other kinds are those of libformat/sync.def. An update is a store of what was just loaded. */
enum { HOLD_STORE = 100, HOLD_UPDATE };

typedef struct {
    uint64_t thread;
    uint64_t visit; /* the thread's own to the site, from 1 */
    uint64_t nanoseconds;
    int32_t rank;
    uint16_t kind;
    uint16_t site; /* the place's address in its page, which is the same in every run */
} Hold;

typedef struct {
    Module module;
    uint64_t address; /* as in a Frame */
} NotedPlace;

typedef enum {
    NOTE_HANDOVER, /* `other` came to the same object that long after: a hold that is worth a try */
    NOTE_HOLD,     /* the hold begins */
    NOTE_OVERTAKING, /* `other` has come to the same object during it */
} NoteKind;

typedef struct {
    Hold hold;
    uint64_t other;
    uint32_t kind;
    uint16_t other_kind;
    NotedPlace place, other_place;
} ThreadNote;

static inline bool control_hold_is_same(const Hold *a, const Hold *b)
{
    return a->rank == b->rank && a->thread == b->thread && a->kind == b->kind &&
           a->site == b->site && a->visit == b->visit;
}

#endif
