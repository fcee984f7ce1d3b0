#include "librecord/mpi/matches.h"

#include "librecord/mpi/inner.h"

/* A receive that has matched completes only as its sender makes progress, which may take any time.
 * While one is unresolved, the next one is not waited for either. */
enum { PATIENT_TRIES = 200, HASTY_TRIES = 2 };

static void watch(RecordRequest *request)
{
    if (request->watch)
        return;
    recorder.watched = base_reserve(recorder.watched, &recorder.watch_capacity,
                                    recorder.watch_count + 1, sizeof(RecordRequest *));
    recorder.watched[recorder.watch_count] = request;
    request->watch = ++recorder.watch_count;
}

void record_matches_unwatch(RecordRequest *request)
{
    RecordRequest *moved = recorder.watched[--recorder.watch_count];
    recorder.watched[request->watch - 1] = moved;
    moved->watch = request->watch;
    request->watch = 0;
}

/* An error here, such as truncation, is for the program's own wait to raise. */
static bool ask(const RecordRequest *request, int tries, Event *match)
{
    Raised raised = shim_thread.raised;
    MPI_Status status = {0};
    int done = false;
    int result = MPI_SUCCESS;
    for (; !done && result == MPI_SUCCESS && tries > 0; tries--)
        result = REAL(MPI_Request_get_status)(record_real_handle(request), &done, &status);
    shim_thread.raised = raised;
    if (!done && shim_error_class(result) != MPI_ERR_TRUNCATE)
        return false;
    record_match_or_cancel(match, &status, true);
    return true;
}

static void drop(RecordRequest *request, Event match)
{
    match.kind = EVENT_DROP;
    record_log(match);
    record_matches_end(request);
    MPI_Request handle = request->base.handle;
    record_inner_free(request);
    shim_request_forget(&request->base);
    REAL(MPI_Request_free)(&handle);
}

static bool learn(RecordRequest *request, int tries)
{
    Posted *posted = request->posted;
    Event match = format_pending_event(posted, EVENT_MATCH);
    if (!ask(request, tries, &match))
        return false;
    format_pending_settle(&recorder.pending, posted);
    record_matches_before(&match, posted);

    /* Earlier receives may have left, and the event counts from the last that did. */
    match.seq = format_pending_event(posted, EVENT_MATCH).seq;
    if (request->freed) {
        drop(request, match);
    } else {
        record_log(match);
        if (request->watch)
            record_matches_unwatch(request);
    }
    return true;
}

static void learn_or_defer(RecordRequest *request)
{
    if (learn(request, recorder.watch_count ? HASTY_TRIES : PATIENT_TRIES))
        return;
    record_log(format_pending_event(request->posted, EVENT_UNRESOLVED));
    format_pending_settle(&recorder.pending, request->posted);
    watch(request);
}

static RecordRequest *oldest_open(uint32_t comm, int32_t peer, int32_t tag, uint64_t before)
{
    if (!recorder.pending.open[format_wildcard_flags(peer, tag)])
        return NULL;
    const Pattern *pattern = format_pending_pattern(&recorder.pending, comm, peer, tag);
    const Posted *posted = pattern ? pattern->lists[false].first : NULL;
    return posted && posted->ordinal < before ? posted->pointer : NULL;
}

void record_matches_learn_earlier(uint32_t comm, int32_t peer, int32_t tag, uint64_t before)
{
    const int32_t patterns[][2] = {{WILDCARD, tag}, {peer, WILDCARD}, {WILDCARD, WILDCARD}};
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        RecordRequest *earlier;
        while ((earlier = oldest_open(comm, patterns[i][0], patterns[i][1], before))) {
            if (earlier->observed)
                format_pending_settle(&recorder.pending, earlier->posted);
            else
                learn_or_defer(earlier);
        }
    }
}

/* Two at a time, so that the list shrinks faster than any call can grow it. */
void record_matches_check_watched(void)
{
    for (int i = 0; i < 2 && recorder.watch_count; i++)
        if (!learn(recorder.watched[recorder.next_watched % recorder.watch_count], 1))
            recorder.next_watched++;
}

void record_matches_cancelled(RecordRequest *request)
{
    if (!request->posted->settled)
        learn_or_defer(request);
}

void record_matches_adopt(RecordRequest *request)
{
    Event match = format_pending_event(request->posted, EVENT_DROP);
    request->freed = true;
    if (match.flags || request->posted->settled) {
        watch(request);
        record_matches_check_watched();
    } else {
        match.bytes = -1;
        drop(request, match);
    }
}

bool record_matches_hold(const Comm *comm)
{
    for (size_t i = 0; i < recorder.watch_count; i++)
        if (recorder.watched[i]->freed && recorder.watched[i]->base.comm == comm)
            return true;
    return false;
}

static void watch_if_wildcard(Posted *posted, void *unused)
{
    (void)unused;
    if (!posted->settled && format_wildcard_flags(posted->pattern->peer, posted->pattern->tag))
        watch(posted->pointer);
}

void record_matches_close(void)
{
    format_pending_each(&recorder.pending, watch_if_wildcard, NULL);
    while (recorder.watch_count) {
        RecordRequest *request = recorder.watched[recorder.watch_count - 1];
        record_matches_unwatch(request);
        if (learn(request, HASTY_TRIES) || !request->freed)
            continue;
        MPI_Request handle = request->base.handle;
        format_pending_settle(&recorder.pending, request->posted);
        record_inner_free(request);
        REAL(MPI_Request_free)(&handle);
    }
}
