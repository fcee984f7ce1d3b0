#include "tools/export/selection.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "tools/util/cli.h"
#include "tools/trace/store.h"

static double read_seconds(const char *option, const char *text, double absent)
{
    if (!text)
        return absent;
    char *end;
    double seconds = strtod(text, &end);
    if (*end || !isfinite(seconds))
        tool_cli_refuse("--%s takes a number of seconds, not '%s'", option, text);
    return seconds;
}

static uint64_t time_in(const Trace *trace, double seconds)
{
    double time = seconds * BILLION + (seconds < 0 ? (double)trace->duration : 0);
    return time >= (double)UINT64_MAX ? UINT64_MAX : (uint64_t)(MAX(time, 0) + 0.5);
}

static bool has_calls(const Trace *trace, const TraceFilter *filter)
{
    for (int rank = 0; rank < trace->size && filter->from <= filter->until; rank++) {
        TraceSpan calls = analysis_filter_calls(trace, filter, rank);
        if (calls.first < calls.end)
            return true;
    }
    return false;
}

Trace *export_selection_trace(Selection *selection, const Record *record, char *const *command)
{
    double from = read_seconds("from", selection->from, 0);
    double until = read_seconds("until", selection->until, INFINITY);
    if (from > until && (from < 0) == (until < 0))
        tool_cli_refuse("--from %s is later than --until %s", selection->from, selection->until);
    if (!tool_ranks_check(&selection->ranks, record))
        return NULL;
    if (selection->ranks.count)
        selection->chosen = tool_ranks_flags(&selection->ranks, record->size);
    Trace *trace = trace_store_get(record, command, 0);
    if (!trace)
        return NULL;
    selection->filter =
        (TraceFilter){selection->chosen, time_in(trace, from), time_in(trace, until)};
    if (has_calls(trace, &selection->filter))
        return trace;
    base_remark("no call lies in the chosen ranks and times; the traced replay lasted %.6f s",
                (double)trace->duration / BILLION);
    analysis_trace_free(trace);
    return NULL;
}

void export_selection_free(Selection *selection)
{
    free(selection->ranks.ranges);
    free(selection->chosen);
}
