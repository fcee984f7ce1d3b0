/* The mutable state of the observers (../observer.h): the tracer, and the capture of an extract.
 *
 * Who: libreplay/observe/ alone. Each member is written by the module that is named beside it.
 *
 * Lock: that of libshim/core/thread.h, which the replayer holds around every callback.
 *
 * Shared with the outside: `tracer.writer` has the descriptor of the rank's trace, which only the
 * process in `calls.process` may finish. What the capture shares is in ../extract/state.h.
 *
 * Per thread, besides: each observer's innermost call.
 */
#ifndef LIBREPLAY_OBSERVE_STATE_H
#define LIBREPLAY_OBSERVE_STATE_H

#include <sys/queue.h>
#include <sys/types.h>

#include "libbase/map.h"
#include "libformat/entries.h"
#include "libformat/history.h"
#include "libshim/core/call.h"

typedef struct Caller Caller;
typedef struct TraceFrame TraceFrame;
typedef LIST_HEAD(, Operation) Operations;

/* A call that is under way. */
typedef struct {
    Caller *caller;
    uint64_t start;
    unsigned flags; /* SITE_ bits */
} TracedCall;

typedef struct {
    char *path;
    EntryWriter writer;
    History history;
    Step step;
    Map callers, comms, wrappers;
    int64_t site_count, set_count, begun[DONE_KINDS];
    bool *last_set;

    uint64_t written_time, written_events; /* at the end of the last piece */
    uint64_t events;
    bool in_event; /* what is written now comes from the latest event */

    TracedCall *open; /* has written entries that no ENTRY_CALL has closed */
    TracedCall polls; /* the first of the failed polls that are not written yet */
    uint64_t polls_end, polls_events;
} Tracer;

typedef struct {
    Tracer tracer; /* trace.c */

    /* mpi/trace_calls.c */
    struct {
        pid_t process; /* 0 once the trace is closed */
        TraceFrame *spare_frames;
        unsigned open_frames; /* on all threads */
        /* By handle, the last in a ring of operations: those that complete at once share one. */
        Map requests;
        Map postings;    /* 1 + a receive's ordinal, by its ordinal in the record */
        Map persistents; /* the ENTRY_COLLECTIVE of a persistent Request */
        Map series;      /* how many persistent collectives each communicator has had */
    } calls;

    const char *capture_folder; /* capture.c */

    /* mpi/arrivals.c: those that a call on their window or file completes, and those whose request
     * has been freed. */
    Operations awaiting_object, orphans;
} Observing;

SHARED Observing observing;

#endif
