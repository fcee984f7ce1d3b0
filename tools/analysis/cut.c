#include <stdlib.h>
#include <sys/param.h>

#include "tools/analysis/past.h"
#include "tools/analysis/precedence.h"
#include "tools/analysis/races.h"
#include "tools/analysis/tables.h"

static void add_rival(Past *past, const Trace *trace, int rank, uint32_t index, uint32_t rival)
{
    const TraceMessage *message = &trace->messages[rival];
    analysis_past_add(past, (Point){message->sender, analysis_start_point(message->send_call)});
    for (uint32_t i = trace->ranks[rank].receives.first; i < index; i++)
        past->matches[i] =
            analysis_has_match(&trace->receives[i]) &&
            analysis_match_needs(trace, &trace->receives[index], rival, &trace->receives[i]);
}

/* A call that only starts in the past is left to run freely, since it starts the same way
 * regardless. But if a receive that it posts has matched, the posting must be forced. */
static uint64_t events_to_keep(const Past *past, const Trace *trace, int rank)
{
    const TraceRank *own = &trace->ranks[rank];
    uint64_t keep = own->positions[past->points[rank] / 2];
    for (uint32_t i = own->receives.first; i < own->receives.end; i++)
        if (past->matches[i])
            keep = MAX(keep, (uint64_t)trace->receives[i].position + 1);
    return keep;
}

void analysis_race_cut(const Trace *trace, uint32_t receive, uint32_t rival, RaceCut *cut)
{
    int rank = analysis_receive_rank(trace, receive);
    Past past;
    analysis_past_open(&past, trace);
    analysis_past_add(&past,
                      (Point){rank, analysis_start_point(trace->receives[receive].post_call)});
    if (rival != TRACE_NONE)
        add_rival(&past, trace, rank, receive, rival);
    analysis_past_complete(&past, trace);

    *cut = (RaceCut){.keep = log_alloc((size_t)trace->size, sizeof *cut->keep)};
    for (rank = 0; rank < trace->size; rank++) {
        TraceSpan own = trace->ranks[rank].receives;
        cut->keep[rank] = events_to_keep(&past, trace, rank);
        for (uint32_t i = own.first; i < own.end; i++)
            if (i != receive && !past.matches[i] && trace->receives[i].position < cut->keep[rank] &&
                !(trace->receives[i].flags & RECEIVE_ORPHAN))
                ANALYSIS_APPEND(cut->open, cut->open_count, i);
    }
    analysis_past_close(&past);
}

void analysis_race_cut_free(RaceCut *cut)
{
    free(cut->keep);
    free(cut->open);
}
