/* The recorder's mutable state.
 *
 * Who: librecord/ alone. Each member is written by the module that is named beside it.
 *
 * Lock: that of libshim/core/thread.h. The stream of clock readings in `writer` is os/clock.c's,
 * and is not under that lock.
 *
 * Shared with the outside: `writer` has the descriptor of the rank's file and the shared mapping of
 * its tail, into which shim.status points. A forked child abandons both (record_forked).
 */
#ifndef LIBRECORD_STATE_H
#define LIBRECORD_STATE_H

#include "libformat/pending.h"
#include "libformat/writer.h"
#include "libshim/core/call.h"

/* These hold MPI's types, so only the backend can see into them. */
typedef struct RecordRequest RecordRequest;
typedef struct Scratch Scratch;
typedef struct PerformanceVariables PerformanceVariables;

typedef struct {
    /* log.c */
    uint64_t unlogged_polls;
    uint64_t thread;    /* of the latest event */
    uint64_t last_peek; /* the rank's progress at the latest record_log_peek */
    uint64_t send_surprises;
    bool verify;  /* sends are logged with a checksum */
    bool folding; /* sends go only into the digest */

    bool cancels;        /* mpi/request.c: the program has called MPI_Cancel */
    bool cancels_sends;  /* mpi/request.c: and for something besides a receive */
    bool has_persistent; /* mpi/request.c: the program has made a persistent request */
    bool uses_inner;     /* mpi/inner.c: some request has had an inner one */
    Scratch *scratch;    /* mpi/completion.c: a spare one, or NULL */

    /* mpi/matches.c. The watch list has the unresolved receives, and those that were freed. */
    Pending pending;
    RecordRequest **watched;
    size_t watch_count, watch_capacity, next_watched;

    int64_t reduction_room; /* mpi/result.c: what is left of the budget; -1 once it is spent */

    /* mpi/settings.c */
    PerformanceVariables *variables; /* NULL if there are none to read */
    uint64_t sample_due;             /* the number of the call at which they are next read */

    /* log.c */
    bool warned[CALL_COUNT];
    Writer writer;
} Recorder;

SHARED Recorder recorder;

#endif
