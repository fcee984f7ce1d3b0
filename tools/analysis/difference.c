#include "tools/analysis/difference.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tools/analysis/grow.h"
#include "tools/analysis/past.h"
#include "tools/analysis/walk.h"

static uint32_t length(TraceSpan span)
{
    return span.end - span.first;
}

static bool same_comm(Trace *const traces[RUNS], uint32_t good, uint32_t bad)
{
    return strcmp(traces[GOOD]->comms[good].name, traces[BAD]->comms[bad].name) == 0;
}

static bool posted_alike(Trace *const traces[RUNS], TraceReceive a, TraceReceive b)
{
    return a.source == b.source && a.tag == b.tag && !((a.flags ^ b.flags) & RECEIVE_PROBE) &&
           same_comm(traces, a.comm, b.comm);
}

/* A receive without an outcome, as at the end of a run that hung, contradicts nothing. */
static bool outcomes_differ(Trace *const traces[RUNS], TraceReceive a, TraceReceive b)
{
    if (!analysis_has_match(a) || !analysis_has_match(b))
        return false;
    if (a.message == TRACE_NONE || b.message == TRACE_NONE)
        return a.message != b.message;
    TraceMessage good = analysis_message(traces[GOOD], a.message);
    TraceMessage bad = analysis_message(traces[BAD], b.message);
    return good.sender != bad.sender || good.tag != bad.tag;
}

/* Marks the bad run's receives that differ, and counts them. */
static uint64_t mark_matches(Trace *const traces[RUNS], int rank, bool *differs)
{
    TraceSpan good = traces[GOOD]->ranks[rank].receives;
    TraceSpan bad = traces[BAD]->ranks[rank].receives;
    uint64_t count = 0;
    for (uint32_t i = 0; i < MIN(length(good), length(bad)); i++) {
        TraceReceive a = analysis_receive(traces[GOOD], good.first + i);
        TraceReceive b = analysis_receive(traces[BAD], bad.first + i);
        if (!posted_alike(traces, a, b))
            break;
        differs[bad.first + i] = outcomes_differ(traces, a, b);
        count += differs[bad.first + i];
    }
    return count;
}

typedef struct {
    uint32_t kind, ordinal;
    bool shares_call; /* with the completion before it */
    bool is_wait;     /* the call is a wait or a test */
} Completed;

static Completed completed(const Trace *trace, int rank, uint32_t ordinal)
{
    const TraceRank *own = &trace->ranks[rank];
    uint32_t index = own->dones.first + ordinal;
    TraceDone done = analysis_done(trace, index);
    uint32_t firsts[] = {own->messages.first, own->receives.first, own->collectives.first};
    uint32_t call = analysis_done_call(trace, done);
    const TraceSite *site = analysis_call_site(trace, rank, call);
    Shape shape = format_call_info(site->call)->shape;
    return (Completed){done.kind, done.index - firsts[done.kind],
                       ordinal && site->flags & SITE_CHOICE &&
                           analysis_done_call(trace, analysis_done(trace, index - 1)) == call,
                       shape == SHAPE_COMPLETE || shape == SHAPE_PEEK};
}

/* The ordinal of the first completion that differs, if waits or tests chose it. */
static uint32_t first_completion(Trace *const traces[RUNS], int rank)
{
    uint32_t count =
        MIN(length(traces[GOOD]->ranks[rank].dones), length(traces[BAD]->ranks[rank].dones));
    for (uint32_t i = 0; i < count; i++) {
        Completed a = completed(traces[GOOD], rank, i);
        Completed b = completed(traces[BAD], rank, i);
        if (a.kind != b.kind || a.ordinal != b.ordinal || a.shares_call != b.shares_call)
            return a.is_wait && b.is_wait ? i : TRACE_NONE;
    }
    return TRACE_NONE;
}

/* The walk goes backwards, so each difference is earlier than the one that it replaces. */
static bool prefer(Difference *kept, Difference found)
{
    if (kept->before_failure && !found.before_failure)
        return false;
    *kept = found;
    return true;
}

static void find_firsts(Trace *const traces[RUNS], const bool *differs, const uint32_t *completions,
                        FirstDifference *difference)
{
    const Trace *trace = traces[BAD];
    Past failure;
    analysis_past_of_failure(&failure, trace);
    Walk walk;
    analysis_walk_open(&walk, trace);
    for (const Moment *moment; (moment = analysis_walk_next(&walk));) {
        int rank = moment->rank;
        const TraceRank *good = &traces[GOOD]->ranks[rank];
        const TraceRank *bad = &trace->ranks[rank];
        uint32_t done = bad->dones.first + completions[rank];
        if (moment->kind == MOMENT_MATCH && differs[moment->receive]) {
            uint32_t other = moment->receive - bad->receives.first + good->receives.first;
            Difference found = {rank, {other, moment->receive}, failure.matches[moment->receive]};
            if (prefer(&difference->match, found) &&
                found.before_failure >= difference->completion.before_failure)
                difference->completion = (Difference){.rank = -1};
        } else if (moment->kind == MOMENT_END && completions[rank] != TRACE_NONE &&
                   done >= moment->dones.first && done < moment->dones.end) {
            Difference found = {rank,
                                {good->dones.first + completions[rank], done},
                                analysis_past_has(&failure, (Point){rank, moment->point})};
            if (found.before_failure >= difference->match.before_failure)
                prefer(&difference->completion, found);
        }
    }
    analysis_walk_close(&walk);
    analysis_past_close(&failure);
}

static SendChanges compare_sends(Trace *const traces[RUNS], int rank)
{
    TraceSpan spans[RUNS] = {traces[GOOD]->ranks[rank].messages, traces[BAD]->ranks[rank].messages};
    SendChanges changes = {.rank = rank, .counts = {length(spans[GOOD]), length(spans[BAD])}};
    uint32_t common = MIN(changes.counts[GOOD], changes.counts[BAD]);
    uint32_t first = common;
    for (uint32_t i = 0; i < common; i++) {
        TraceMessage a = analysis_message(traces[GOOD], spans[GOOD].first + i);
        TraceMessage b = analysis_message(traces[BAD], spans[BAD].first + i);
        if (a.receiver != b.receiver)
            first = changes.redirected++ ? first : i;
        else if (a.tag != b.tag || a.bytes != b.bytes || !same_comm(traces, a.comm, b.comm))
            first = changes.altered++ || changes.redirected ? first : i;
    }
    for (int run = 0; run < RUNS; run++)
        changes.first[run] = first < changes.counts[run] ? spans[run].first + first : TRACE_NONE;
    return changes;
}

static uint64_t change_time(const Trace *bad, const SendChanges *changes)
{
    if (changes->first[BAD] == TRACE_NONE)
        return UINT64_MAX;
    return analysis_call(bad, changes->rank, analysis_message(bad, changes->first[BAD]).send_call)
        .start;
}

static int compare_changes(const void *left, const void *right, void *bad)
{
    const SendChanges *a = left;
    const SendChanges *b = right;
    if (!a->redirected != !b->redirected)
        return a->redirected ? -1 : 1;
    if (change_time(bad, a) != change_time(bad, b))
        return change_time(bad, a) < change_time(bad, b) ? -1 : 1;
    return a->rank - b->rank;
}

void analysis_difference_find(Trace *const traces[RUNS], FirstDifference *difference)
{
    *difference = (FirstDifference){.match.rank = -1, .completion.rank = -1};
    int size = traces[BAD]->size;
    bool *differs = base_alloc(traces[BAD]->receive_count, sizeof *differs);
    uint32_t *completions = base_alloc((size_t)size, sizeof *completions);
    for (int rank = 0; rank < size; rank++) {
        difference->match_count += mark_matches(traces, rank, differs);
        completions[rank] = first_completion(traces, rank);
        SendChanges changes = compare_sends(traces, rank);
        if (changes.first[GOOD] != TRACE_NONE || changes.first[BAD] != TRACE_NONE)
            ANALYSIS_APPEND(difference->sends, difference->send_count, changes);
    }
    find_firsts(traces, differs, completions, difference);
    if (difference->send_count)
        qsort_r(difference->sends, difference->send_count, sizeof *difference->sends,
                compare_changes, traces[BAD]);
    free(completions);
    free(differs);
}
