/* The events that a record is made of; docs/format.md gives the fields of each kind.
 *
 * An event holds only what tends to repeat, so that it can be stored once and referred to. What
 * does not repeat (a poll count, a checksum) travels beside it as its value.
 */
#ifndef LIBFORMAT_EVENT_H
#define LIBFORMAT_EVENT_H

#include <stdbool.h>
#include <stdint.h>

#include "libbase/support.h"

/* These numbers are in records: add at the end. */
typedef enum {
    EVENT_NONE,
    EVENT_CALL,       /* a call with no outcome to force, logged before it runs; peer is its root */
    EVENT_SEND,       /* with FLAG_VALUE, the value is the payload's checksum */
    EVENT_POST,       /* a receive became pending */
    EVENT_RECEIVE,    /* the program observed a receive, which is pending no more */
    EVENT_PEEK,       /* the program observed a receive and left it pending */
    EVENT_PROBE,      /* the program saw a message without taking it */
    EVENT_COMPLETE,   /* the program saw a request complete that is not a receive */
    EVENT_NOTHING,    /* a wait or test had no active request */
    EVENT_MATCH,      /* what a pending receive matched, learnt before the program saw it */
    EVENT_UNRESOLVED, /* a pending receive has matched, but what it matched is not known yet */
    EVENT_DROP,       /* like EVENT_MATCH, for a freed receive, which is pending no more */
    EVENT_POLLS,      /* the value is a number of failed polls */
    EVENT_ERROR,      /* index is the error class; comm is where a handler was raised; tag is 1 if
                         MPI freed the persistent requests that failed */
    EVENT_COMM,    /* a new communicator: index is its parent, peer its size, tag its remote size */
    EVENT_MEMBERS, /* its next `index` members are world ranks peer, peer + tag, ... */
    EVENT_FOLD,    /* from here on, sends go only into the digest */
    EVENT_CHECK,   /* the value is the digest so far */
    EVENT_THREAD,  /* what follows belongs to the thread named by `bytes` */
    EVENT_WARNING, /* `call` is not reproduced; index is 1 on the rank that announced it */
    EVENT_RESULT,  /* a collective's data: a checksum as the value, or the bytes as the blob */
    EVENT_TICKET,  /* the value counts others' accesses to rank `peer` since this rank's last */
    EVENT_CLOCK,   /* a reading of a clock or of entropy; only in the clock stream */
    EVENT_KINDS
} EventKind;

enum {
    FLAG_ANY_SOURCE = 1 << 0, /* the receive or probe named no source */
    FLAG_ANY_TAG = 1 << 1,
    FLAG_CANCELLED = 1 << 2, /* peer and tag are as posted */
    FLAG_DIRECT = 1 << 3,    /* the receive was never pending: one call posted and observed it */
    FLAG_MORE = 1 << 4,      /* the next event belongs to the same call */
    FLAG_POLLED = 1 << 5,    /* has a value: the number of polls that failed just before */
    FLAG_VALUE = 1 << 6,     /* has a value of another meaning */
    FLAG_BLOB = 1 << 7,      /* `bytes` bytes of data come with it */
};

/* The index of an EVENT_RESULT. */
typedef enum {
    RESULT_INPUT,   /* a checksum of what a collective is given */
    RESULT_OUTPUT,  /* a checksum of what a collective or a one-sided call gives */
    RESULT_RUNNING, /* a checksum of the reductions' results since the last such event */
    RESULT_BYTES,   /* the next piece of a reduction's result, as the blob */
} ResultKind;

/* Ranks and tags that MPI spells with constants of its own. */
enum { WILDCARD = -1, PEER_PROC_NULL = -2, PEER_ROOT = -3 };

/* Each rank numbers its communicators, and reuses a number once nothing refers to it. */
enum { COMM_ID_NONE, COMM_ID_WORLD, COMM_ID_SELF, COMM_ID_FIRST_CREATED };

/* A thread's name is its parent's, shifted by this many bits, plus its creation ordinal from 1.
 * The main thread's is 0. */
enum { THREAD_NAME_BITS = 16 };

enum { RANK_LIMIT = 1 << 24 };

typedef struct {
    uint8_t kind;
    uint8_t flags;
    uint16_t call; /* a CallId */
    uint32_t comm;
    int32_t peer; /* a rank in comm */
    int32_t tag;
    int32_t index; /* in a request array: the distance from the call's previous index, less 1 */
    int32_t seq;   /* which pending receive: see pending.h */
    int64_t bytes;
} Event;

/* Compares a word at a time. `fresh` is usually in registers, where it must be put together: to
 * read a word that was just stored in pieces would stall the processor. */
HOT bool format_event_equal(const Event *stored, const Event *fresh)
{
    typedef uint64_t __attribute__((may_alias)) EventWord;
    const EventWord *words = (const EventWord *)stored;
    return words[0] == ((uint64_t)fresh->kind + ((uint64_t)fresh->flags << 8) +
                        ((uint64_t)fresh->call << 16) + ((uint64_t)fresh->comm << 32)) &&
           words[1] == ((uint32_t)fresh->peer | (uint64_t)fresh->tag << 32) &&
           words[2] == ((uint32_t)fresh->index | (uint64_t)fresh->seq << 32) &&
           stored->bytes == fresh->bytes;
}

/* A copy for a slow path to take. Any other use of a whole event makes the compiler keep it in
 * memory on the quick path too. */
HOT Event format_event_spill(const Event *e)
{
    return (Event){e->kind, e->flags, e->call, e->comm, e->peer,
                   e->tag,  e->index, e->seq,  e->bytes};
}

static inline bool format_event_has_value(const Event *event)
{
    return event->flags & (FLAG_POLLED | FLAG_VALUE);
}

/* The value of a send or a result has a second checksum in its upper half. */
static inline uint64_t format_event_checksum(const Event *event, uint64_t value)
{
    return event->kind == EVENT_SEND || event->kind == EVENT_RESULT ? (uint32_t)value : value;
}

static inline int32_t format_event_posted_peer(const Event *event)
{
    return event->flags & FLAG_ANY_SOURCE ? WILDCARD : event->peer;
}

static inline int32_t format_event_posted_tag(const Event *event)
{
    return event->flags & FLAG_ANY_TAG ? WILDCARD : event->tag;
}

static inline uint8_t format_wildcard_flags(int32_t peer, int32_t tag)
{
    return (peer == WILDCARD ? FLAG_ANY_SOURCE : 0) | (tag == WILDCARD ? FLAG_ANY_TAG : 0);
}

#endif
