/* What the report says about how the run ended. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tools/outcome/summary.h"
#include "tools/report/report.h"
#include "tools/report/source.h"
#include "tools/util/symbols.h"
#include "tools/util/text.h"

static json_t *backtrace_json(const RunSummary *summary)
{
    if (!summary->failure)
        return json_array();
    json_t *frames = tool_symbols_json(&summary->failure->ending.backtrace);
    for (size_t i = 0; i < json_array_size(frames); i++) {
        json_t *frame = json_array_get(frames, i);
        const char *function = json_string_value(json_object_get(frame, "function"));
        if (function)
            json_object_set_new(frame, "function", report_text(function));
    }
    return frames;
}

static json_t *named(json_t *source, const char *file, int rank)
{
    return json_is_object(source)
               ? report_merged(source,
                               json_pack("{so si}", "file", report_text(file), "rank", rank))
               : source;
}

static json_t *deadlock_source(const Report *report)
{
    int rank = report->summary.cycle[0];
    uint32_t calls = report->trace->ranks[rank].call_count;
    if (!calls)
        return json_null();
    uint32_t place = analysis_call_site(report->trace, rank, calls - 1)->place;
    return named(report_place_source(report, place), report->trace->places[place].file, rank);
}

static json_t *failure_source(const Report *report)
{
    if (!report->summary.failure && report->summary.cycle_length)
        return deadlock_source(report);
    const RankStatus *status = report->summary.failure;
    const Frame *frame = status ? tool_symbols_own_frame(&status->ending.backtrace) : NULL;
    if (!frame || frame->module >= STATUS_MODULES || !report->has_source)
        return json_null();
    const Module *module = &status->ending.backtrace.modules[frame->module];
    Place place = tool_symbols_caller(module->path, module->build_id, frame->address);
    return named(report_source(report->record, module->path, place.file, place.line), place.file,
                 report->summary.first_failed);
}

uint32_t report_last_message(const Trace *trace)
{
    if (trace->failure.rank < 0)
        return TRACE_NONE;
    TraceSpan dones = trace->ranks[trace->failure.rank].dones;
    for (uint32_t i = dones.end; i-- > dones.first;) {
        TraceDone done = analysis_done(trace, i);
        if (done.kind != DONE_RECEIVE)
            continue;
        TraceReceive receive = analysis_receive(trace, done.index);
        if (receive.message != TRACE_NONE && !(receive.flags & RECEIVE_PROBE))
            return receive.message;
    }
    return TRACE_NONE;
}

static json_t *call_json(const Trace *trace, int rank, uint32_t call)
{
    const TraceSite *site = analysis_call_site(trace, rank, call);
    return report_merged(report_place(trace, format_call_name(site->call), site->place),
                         json_pack("{si sI}", "rank", rank, "number", (json_int_t)call));
}

static json_t *last_message_json(const Report *report)
{
    const Trace *trace = report->trace;
    uint32_t index = report_last_message(trace);
    if (index == TRACE_NONE)
        return json_null();
    TraceMessage message = analysis_message(trace, index);
    uint32_t sent_at = analysis_call_site(trace, message.sender, message.send_call)->place;
    return json_pack(
        "{so so si sI so}", "send", call_json(trace, message.sender, message.send_call), "receive",
        call_json(trace, message.receiver, analysis_receive(trace, message.receive).done_call),
        "tag", message.tag, "bytes", (json_int_t)message.bytes, "source",
        report_place_source(report, sent_at));
}

json_t *report_ending(const Report *report)
{
    const RunSummary *summary = &report->summary;
    Text ranks;
    tool_summary_print_ranks(tool_text_open(&ranks), summary);
    json_t *unreproduced = json_array();
    for (unsigned call = 0; call < CALL_COUNT; call++)
        if (summary->warnings[call])
            json_array_append_new(unreproduced, json_string(format_call_name(call)));
    json_t *cycle = json_array();
    for (size_t i = 0; i < summary->cycle_length; i++)
        json_array_append_new(cycle, json_integer(summary->cycle[i]));
    bool has_raised = summary->failure && summary->failure->raised;
    return json_pack("{ss so si si so so so so so so so}", "outcome",
                     tool_summary_outcome_name(summary->outcome), "summary",
                     report_take_passage(tool_summary_headline(summary)), "status", summary->status,
                     "rank", summary->first_failed, "backtrace", backtrace_json(summary),
                     "exception", tool_json_text(has_raised ? summary->failure->ending.text : NULL),
                     "source", failure_source(report), "lastMessage", last_message_json(report),
                     "cycle", cycle, "ranks", report_take_passage(tool_text_close(&ranks)),
                     "unreproduced", unreproduced);
}
