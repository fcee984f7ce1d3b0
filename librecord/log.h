/* The recorder: writes down what could have gone another way in this rank.
 *
 * Two runs of an MPI program differ where timing decides: which message a wildcard takes, which
 * request completes first, how often a poll fails. The handlers in mpi/ turn each such outcome into
 * an event, and this module appends the events in the order in which the program observed them.
 *
 * Failed polls are only counted, and the count is logged before the next event. Under threads, so
 * is the name of the thread, whenever it changes.
 */
#ifndef LIBRECORD_LOG_H
#define LIBRECORD_LOG_H

#include "librecord/state.h"
#include "libshim/core/digest.h"

#define RECORD_CALLS (&recorder.writer.streams[STREAM_CALLS])

/* Creates the rank's files and points shim.status into them. `meta` has what MPI says. */
void record_log_open(int rank, Meta *meta);

/* The same in `dir`, for a rank that has failed before MPI_Init. */
void record_log_open_early(const char *dir, int rank, Meta *meta);

void record_log_catch_up(void);

HOT void record_log(Event event)
{
    if (UNLIKELY(recorder.unlogged_polls || (shim.threaded && shim_thread.name != recorder.thread)))
        record_log_catch_up();
    format_stream_append(RECORD_CALLS, event);
}

void record_log_value(Event event, uint64_t value);

/* Under MPI_THREAD_SERIALIZED, logs a change of thread with the number of its first call. */
void record_log_serialized_call(void);

void record_log_after_polls(Event event);

/* For what a call has found; `polled` if it is one that can fail to find anything. */
HOT void record_log_outcome(Event event, bool polled)
{
    if (recorder.unlogged_polls && polled)
        record_log_after_polls(format_event_spill(&event));
    else
        record_log(event);
}

/* A poll has failed. `arguments` goes into the digest. */
HOT void record_log_miss(Call *call, const Event *arguments)
{
    if (UNLIKELY(shim.threaded && shim_thread.name != recorder.thread))
        record_log_catch_up();
    call->missed = true;
    recorder.unlogged_polls++;
    shim_digest_add(arguments);
    shim.status->polls++;
}

/* A poll has seen something and left it. With no progress since the last such, it has gained
 * nothing. */
HOT void record_log_peek(Call *call)
{
    uint64_t progress = format_status_progress(shim.status);
    if (UNLIKELY(progress == recorder.last_peek + 1)) {
        shim.status->empty_polls++;
        call->missed = true;
    } else {
        recorder.last_peek = progress;
    }
}

void record_log_check(void);
void record_log_count_surprise(void);

/* Notes, once, that this call is not reproduced. One rank of the job tells the user. */
void record_log_warning(CallId call);

#endif
