/* A traced run in memory, which everything in tools/analysis works on.
 *
 * A record says what each receive matched, but not what else it could have matched, nor at which
 * line or time. A trace (tools/trace gets one) has each rank's calls, with the messages and
 * collectives that join them. load.h reads it, order.h works out what happens before what, races.h
 * finds the receives that could have gone another way, audit.h the messages that went wrong, and
 * difference.h where two runs part. Nothing here runs a job.
 *
 * Times are the replay's, in nanoseconds from its first call. They are adjusted so that effect
 * follows cause: on a rank each start and end is later than the one before, and a receive ends
 * later than its send starts. A send, a posting and a collective's entry happen at the start of
 * their call, and a completion at the end of its call.
 *
 * Ranks are world ranks throughout. Calls are numbered per rank, and everything else across the
 * run, rank after rank.
 *
 * Calls, messages, receives, collectives and completions are too many to keep as structs. Each of
 * their fields is a column of its own, most of them packed (packed.h), and functions such as
 * analysis_message put a struct together. They are inline, so only the fields in use are unpacked.
 */
#ifndef TOOLS_ANALYSIS_TRACE_H
#define TOOLS_ANALYSIS_TRACE_H

#include "libformat/calls.h"
#include "libformat/entries.h"
#include "libformat/event.h"
#include "libbase/map.h"
#include "tools/analysis/packed.h"
#include "tools/outcome/summary.h"

/* In place of an index. */
#define TRACE_NONE UINT32_MAX

/* The most messages, receives and collective calls in a trace, and calls on one rank. */
enum { TRACE_MAX_ITEMS = (1 << 30) - 1 };

/* A line of the program. The texts are never NULL, and may hold any bytes. */
typedef struct {
    char *file;     /* empty without debugging information */
    char *function; /* empty without symbols */
    char *label;    /* "FILE:LINE", or else "MODULE+0xADDRESS" */
    int line;       /* 0 if unknown */
} TracePlace;

/* What calls have in common. Ranks share sites, and several sites may share a place. */
typedef struct {
    uint16_t call;  /* a CallId */
    uint16_t flags; /* SITE_ bits */
    uint32_t place;
    uint64_t thread; /* for format_describe_thread */
} TraceSite;

/* A rank's calls never overlap: see SITE_RESUMED. */
typedef struct {
    uint64_t start, end;
    uint32_t site;
} TraceCall;

/* These go across the run: see TraceRank.first_call. */
typedef struct {
    Packed start, duration, site;
    Packed position; /* only with TRACE_POSITIONS */
} CallColumns;

typedef struct {
    char *name; /* as in history.h; the parts of a split share one */
    /* An intercommunicator has a second group of remote_size members after the first. */
    int32_t size, remote_size;
    int32_t *members; /* negative for a process outside the job */
} TraceComm;

enum {
    MESSAGE_SYNCHRONOUS = 1 << 0,
    MESSAGE_UNEXPECTED = 1 << 1, /* sent before its receive was posted, if that ever was */
    MESSAGE_SHORT = 1 << 2,      /* smaller than the receive's buffer, which MPI allows */
};

/* A send. Its arrow runs from the start of send_call to the end of its receive's done_call. */
typedef struct {
    int64_t bytes; /* -1 if unknown */
    int32_t sender, receiver, tag;
    uint32_t comm;
    uint32_t send_call;
    uint32_t done_call; /* where the sender saw it complete, or TRACE_NONE */
    uint32_t receive;   /* TRACE_NONE if it was never received */
    uint32_t flags;
} TraceMessage;

typedef struct {
    Packed bytes, sender, receiver, tag, comm, send_call, done_call;
    uint32_t *receive;
    uint8_t *flags;
} MessageColumns;

/* Besides RECEIVE_PROBE and RECEIVE_CANCELLED. */
enum {
    RECEIVE_ORPHAN = 1 << 2,   /* matched a message whose send is not in the trace */
    RECEIVE_RACES = 1 << 3,    /* set by analysis_races_find */
    RECEIVE_OVERLAPS = 1 << 4, /* still pending when its rank posts the next */
};

/* A receive, or a probe that found a message. */
typedef struct {
    int32_t source, tag; /* as posted, so either may be WILDCARD */
    uint32_t comm;
    uint32_t post_call;
    uint32_t done_call; /* where the program saw it complete, or TRACE_NONE */
    uint32_t message;   /* or TRACE_NONE */
    uint32_t position;  /* in the record, of its EVENT_POST or else of its only event */
    uint32_t flags;
} TraceReceive;

typedef struct {
    Packed source, tag, comm, post_call, done_call, position;
    uint32_t *message;
    uint8_t *flags;
} ReceiveColumns;

/* A receive that took another number of bytes than was sent, or had no room for them. */
typedef struct {
    uint32_t receive;
    int64_t received, room; /* -1 if unknown */
} TraceMismatch;

/* One rank's part in a collective call. */
typedef struct {
    int64_t sent, received; /* bytes, or 0 if unknown */
    uint32_t comm;
    uint32_t instance; /* the same for all the parts of one collective */
    int32_t root;      /* negative if it has none */
    uint32_t enter_call;
    uint32_t done_call; /* or TRACE_NONE */
    uint32_t sources;   /* in Trace.sets: the ranks that must enter before this one can finish */
} TraceCollective;

typedef struct {
    Packed sent, received, comm, instance, root, enter_call, done_call, sources;
} CollectiveColumns;

/* World ranks in rising order. Set 0 is empty. */
typedef struct {
    int32_t count;
    int32_t *ranks;
} TraceSet;

/* A completion. `index` is into the messages, the receives or the collectives. */
typedef struct {
    DoneKind kind;
    uint32_t index;
} TraceDone;

/* A completion, like a step of the order, is one number with its kind in the low bits. */
enum { TRACE_KIND_BITS = 2, TRACE_KIND_MASK = (1 << TRACE_KIND_BITS) - 1 };

/* Indices from `first` up to, but not including, `end`. */
typedef struct {
    uint32_t first, end;
} TraceSpan;

typedef struct {
    size_t first_call; /* in Trace.calls */
    uint32_t call_count;
    bool unfinished; /* its last call never returned, and ends where the rank's trace does */
    TraceSpan messages, receives, collectives; /* each in the order they were begun */
    TraceSpan dones;                           /* in the order they were seen */
    uint32_t event_count;                      /* of the record, as far as it was replayed */
} TraceRank;

/* How the recorded run ended. */
typedef struct {
    Outcome outcome;
    int rank;       /* the one that failed first, after its last call began; or -1 */
    uint32_t place; /* where it failed, or TRACE_NONE */
    char *text;     /* the summary's headline; never NULL */
} TraceFailure;

/* One order of the whole trace that agrees with happens-before: see order.h. */
typedef struct {
    Packed steps;   /* see analysis_order_step */
    Packed matches; /* the receive of each STEP_MATCH */
    size_t step_count, match_count;

    /* Receive R needs the matches of needs[first_need[R]] up to needs[first_need[R + 1]]. One that
     * had to be given up is TRACE_NONE. */
    Packed first_need, needs;
    uint32_t need_count;

    /* Likewise the parts of each collective, by rising rank. */
    uint32_t *first_part, *parts;
} TraceOrder;

typedef struct {
    char *record;  /* the record's folder */
    char *program; /* rank 0's */
    int size;
    uint64_t duration; /* the last call's end */
    TraceFailure failure;

    TraceRank *ranks;
    TracePlace *places;
    TraceSite *sites;
    TraceComm *comms; /* the first is the world */
    TraceSet *sets;
    CallColumns calls;
    MessageColumns messages;
    ReceiveColumns receives;
    TraceMismatch *mismatches;
    CollectiveColumns collectives;
    Packed dones;
    uint32_t place_count, site_count, comm_count, set_count, message_count, receive_count,
        mismatch_count, collective_count, instance_count, done_count;

    Map cancels;       /* (receive, 0) to 1 + the call that tried to cancel it */
    TraceOrder *order; /* see order.h */
} Trace;

enum {
    TRACE_POSITIONS = 1 << 0, /* for analysis_call_position */
    TRACE_QUIET = 1 << 1,     /* show no progress */
    TRACE_AFRESH = 1 << 2,    /* replay even if the record has a trace */
};

void analysis_trace_free(Trace *trace);

HOT TraceCall analysis_call(const Trace *trace, int rank, uint32_t call)
{
    size_t index = trace->ranks[rank].first_call + call;
    uint64_t start = (uint64_t)analysis_packed_get(&trace->calls.start, index);
    return (TraceCall){start, start + (uint64_t)analysis_packed_get(&trace->calls.duration, index),
                       analysis_packed_get_index(&trace->calls.site, index)};
}

/* How many of the record's events come before a call, which may be the one past the last. */
static inline uint32_t analysis_call_position(const Trace *trace, int rank, uint32_t call)
{
    const TraceRank *own = &trace->ranks[rank];
    return call == own->call_count
               ? own->event_count
               : analysis_packed_get_index(&trace->calls.position, own->first_call + call);
}

HOT TraceMessage analysis_message(const Trace *trace, uint32_t index)
{
    const MessageColumns *columns = &trace->messages;
    return (TraceMessage){.bytes = analysis_packed_get(&columns->bytes, index),
                          .sender = (int32_t)analysis_packed_get(&columns->sender, index),
                          .receiver = (int32_t)analysis_packed_get(&columns->receiver, index),
                          .tag = (int32_t)analysis_packed_get(&columns->tag, index),
                          .comm = analysis_packed_get_index(&columns->comm, index),
                          .send_call = analysis_packed_get_index(&columns->send_call, index),
                          .done_call = analysis_packed_get_index(&columns->done_call, index),
                          .receive = columns->receive[index],
                          .flags = columns->flags[index]};
}

HOT TraceReceive analysis_receive(const Trace *trace, uint32_t index)
{
    const ReceiveColumns *columns = &trace->receives;
    return (TraceReceive){.source = (int32_t)analysis_packed_get(&columns->source, index),
                          .tag = (int32_t)analysis_packed_get(&columns->tag, index),
                          .comm = analysis_packed_get_index(&columns->comm, index),
                          .post_call = analysis_packed_get_index(&columns->post_call, index),
                          .done_call = analysis_packed_get_index(&columns->done_call, index),
                          .message = columns->message[index],
                          .position = analysis_packed_get_index(&columns->position, index),
                          .flags = columns->flags[index]};
}

HOT TraceCollective analysis_collective(const Trace *trace, uint32_t index)
{
    const CollectiveColumns *columns = &trace->collectives;
    return (TraceCollective){.sent = analysis_packed_get(&columns->sent, index),
                             .received = analysis_packed_get(&columns->received, index),
                             .comm = analysis_packed_get_index(&columns->comm, index),
                             .instance = analysis_packed_get_index(&columns->instance, index),
                             .root = (int32_t)analysis_packed_get(&columns->root, index),
                             .enter_call = analysis_packed_get_index(&columns->enter_call, index),
                             .done_call = analysis_packed_get_index(&columns->done_call, index),
                             .sources = analysis_packed_get_index(&columns->sources, index)};
}

HOT TraceDone analysis_done(const Trace *trace, uint32_t index)
{
    uint32_t number = analysis_packed_get_index(&trace->dones, index);
    return (TraceDone){number & TRACE_KIND_MASK, number >> TRACE_KIND_BITS};
}

/* The rank that posted a receive. */
int analysis_receive_rank(const Trace *trace, uint32_t receive);

static inline const TraceSite *analysis_call_site(const Trace *trace, int rank, uint32_t call)
{
    return &trace->sites[analysis_call(trace, rank, call).site];
}

static inline const TracePlace *analysis_call_place(const Trace *trace, int rank, uint32_t call)
{
    return &trace->places[analysis_call_site(trace, rank, call)->place];
}

HOT uint32_t analysis_done_call(const Trace *trace, TraceDone done)
{
    const Packed *calls = done.kind == DONE_SEND      ? &trace->messages.done_call
                          : done.kind == DONE_RECEIVE ? &trace->receives.done_call
                                                      : &trace->collectives.done_call;
    return analysis_packed_get_index(calls, done.index);
}

HOT bool analysis_has_match(TraceReceive receive)
{
    return receive.message != TRACE_NONE || receive.flags & RECEIVE_CANCELLED;
}

/* The call that tried to cancel a receive, or TRACE_NONE. */
static inline uint32_t analysis_cancel_call(const Trace *trace, uint32_t receive)
{
    return (uint32_t)(uintptr_t)base_map_get(&trace->cancels, receive, 0) - 1;
}

/* A part of a trace to show. Causes cross any boundary, so a trace is always analysed whole. */
typedef struct {
    const bool *ranks;    /* one for each rank, or NULL for all */
    uint64_t from, until; /* inclusive times; 0 and UINT64_MAX for all */
} TraceFilter;

/* The rank's calls that overlap the filter's times; none if the rank is left out. */
TraceSpan analysis_filter_calls(const Trace *trace, const TraceFilter *filter, int rank);

/* Whether the message has an arrow, and the calls at both its ends pass the filter. */
bool analysis_filter_has_arrow(const Trace *trace, const TraceFilter *filter, uint32_t message);

#endif
