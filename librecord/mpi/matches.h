/* Learns what pending receives have matched, where a replay could not do without it.
 *
 *     MPI_Irecv(MPI_ANY_SOURCE, &a)    takes rank 2's first message, and nobody is told
 *     MPI_Recv(source 2)               so this gets rank 2's second
 *     abort()                          `a` is never waited for, yet a replay must force it
 *
 * When the program observes a message, every earlier receive that could have taken that message has
 * matched another already. Their matches are logged first, so a record that is cut off at any point
 * still forces the right message. One that MPI does not tell at once is logged as unresolved, and
 * is asked about again at later calls.
 */
#ifndef LIBRECORD_MPI_MATCHES_H
#define LIBRECORD_MPI_MATCHES_H

#include "librecord/mpi/handlers.h"

void record_matches_learn_earlier(uint32_t comm, int32_t peer, int32_t tag, uint64_t before);
void record_matches_check_watched(void);
void record_matches_unwatch(RecordRequest *request);

/* Call when there is time to spare. */
HOT void record_matches_poll(void)
{
    if (UNLIKELY(recorder.watch_count))
        record_matches_check_watched();
}

/* How many wildcard receives have no known match. */
HOT uint64_t record_matches_wildcards(void)
{
    const uint64_t *open = recorder.pending.open;
    return open[FLAG_ANY_SOURCE] + open[FLAG_ANY_TAG] + open[FLAG_ANY_SOURCE | FLAG_ANY_TAG];
}

/* Call before logging `match`. `posted` is the receive, or NULL if it was never pending. */
HOT void record_matches_before(const Event *match, const Posted *posted)
{
    uint64_t wildcards = record_matches_wildcards();
    if (wildcards == 0)
        return;
    uint8_t own = match->flags & (FLAG_ANY_SOURCE | FLAG_ANY_TAG);

    /* The oldest of its pattern has no earlier wildcard of its own sort. */
    if (posted && own && !posted->settled && !posted->previous)
        wildcards -= recorder.pending.open[own];
    if (wildcards && match->peer >= 0 && !(match->flags & FLAG_CANCELLED))
        record_matches_learn_earlier(match->comm, match->peer, match->tag,
                                     posted ? posted->ordinal : UINT64_MAX);
}

/* The program has cancelled a pending receive, which has then either matched or never will. */
void record_matches_cancelled(RecordRequest *request);

/* The program is freeing a pending receive, which will still take a message. */
void record_matches_adopt(RecordRequest *request);

/* Whether a receive that the program has freed is still held on this communicator. */
bool record_matches_hold(const Comm *comm);

/* Before the last Finalize: a receive that is never awaited may have released a sender. */
void record_matches_close(void);

/* The receive is pending no more. */
HOT void record_matches_end(RecordRequest *request)
{
    if (UNLIKELY(request->watch))
        record_matches_unwatch(request);
    format_pending_remove(&recorder.pending, request->posted);
    request->posted = NULL;
}

#endif
