/* What events are called in `mpirr dump` and in the reader API, and which keys each has there. */
#ifndef LIBFORMAT_FIELDS_H
#define LIBFORMAT_FIELDS_H

#include "libformat/pending.h"

/* One name for each EventKind, then those of receives that took no message, that of a thread's
 * step, and NULL. */
enum { NAME_CANCELLED = EVENT_KINDS, NAME_NULL, NAME_STEP, NAME_COUNT };
extern const char *const format_event_names[NAME_COUNT + 1];

/* An index into format_event_names. */
static inline int format_event_name(const Event *event)
{
    if (event->kind != EVENT_RECEIVE)
        return event->kind;
    if (event->flags & FLAG_CANCELLED)
        return NAME_CANCELLED;
    return event->peer == PEER_PROC_NULL ? NAME_NULL : EVENT_RECEIVE;
}

static inline bool format_event_is_message(const Event *event)
{
    return (event->kind >= EVENT_SEND && event->kind <= EVENT_PROBE) ||
           format_event_is_about_pending(event);
}

/* For an event about a message: whether `bytes` is that message's size. */
static inline bool format_event_has_size(const Event *event)
{
    return event->kind != EVENT_POST && event->kind < EVENT_MATCH;
}

/* Whether its value is a number of failed polls. */
static inline bool format_event_counts_polls(const Event *event)
{
    return event->flags & FLAG_POLLED || event->kind == EVENT_POLLS;
}

#endif
