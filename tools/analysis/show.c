#include "tools/analysis/show.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "tools/util/terminal.h"
#include "tools/util/text.h"

void analysis_show(const char *place, Severity severity, const char *format, ...)
{
    static const char *const names[] = {"error", "warning", "note"};
    static const Style styles[] = {STYLE_BAD, STYLE_WARNING, STYLE_BOLD};
    Text text;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(tool_text_open(&text), format, arguments);
    va_end(arguments);
    fputs(tool_style(stdout, STYLE_BOLD), stdout);
    tool_text_print(stdout, place);
    printf(": %s%s:%s ", tool_style(stdout, styles[severity]), names[severity],
           tool_style(stdout, STYLE_PLAIN));
    tool_text_put(stdout, tool_text_close(&text));
    putchar('\n');
}

void analysis_show_failure(const Trace *trace)
{
    const TraceFailure *failure = &trace->failure;
    if (failure->outcome != OUTCOME_FINISHED)
        analysis_show(failure->place == TRACE_NONE ? trace->record
                                                   : trace->places[failure->place].label,
                      SEVERITY_ERROR, "%s", failure->text);
}

char *analysis_show_call(const Trace *trace, unsigned call, uint32_t place)
{
    const char *function = trace->places[place].function;
    return base_format("%s%s%s", format_call_name(call), *function ? " in " : "", function);
}

char *analysis_show_ranks(int size, const bool *ranks)
{
    int *list = base_alloc((size_t)size, sizeof *list);
    size_t count = 0;
    for (int rank = 0; rank < size; rank++)
        if (ranks[rank])
            list[count++] = rank;
    char *text = tool_text_ranks(list, count);
    free(list);
    return text;
}

static char *close_with_comm(Text *text, const Trace *trace, uint32_t comm)
{
    if (comm != 0)
        fprintf(text->out, ", on %s", trace->comms[comm].name);
    return tool_text_close(text);
}

char *analysis_show_message(const Trace *trace, uint32_t message)
{
    TraceMessage sent = analysis_message(trace, message);
    Text text;
    FILE *out = tool_text_open(&text);
    fprintf(out, "from rank %d to rank %d, tag %d", sent.sender, sent.receiver, sent.tag);
    if (sent.bytes >= 0)
        fprintf(out, ", %" PRId64 " byte%s", sent.bytes, tool_plural((uint64_t)sent.bytes));
    return close_with_comm(&text, trace, sent.comm);
}

char *analysis_show_posting(const Trace *trace, uint32_t receive)
{
    TraceReceive posted = analysis_receive(trace, receive);
    Text text;
    FILE *out = tool_text_open(&text);
    fprintf(out, posted.source == WILDCARD ? "from any source" : "from rank %d", posted.source);
    fprintf(out, posted.tag == WILDCARD ? ", any tag" : ", tag %d", posted.tag);
    return close_with_comm(&text, trace, posted.comm);
}

static json_t *text_or_null(const char *text)
{
    return tool_json_text(*text ? text : NULL);
}

json_t *analysis_json_call(const Trace *trace, unsigned call, uint32_t place)
{
    const TracePlace *at = &trace->places[place];
    return json_pack("{ss so so so so}", "call", format_call_name(call), "place",
                     tool_json_text(at->label), "file", text_or_null(at->file), "line",
                     tool_json_known(at->line ? at->line : -1), "function",
                     text_or_null(at->function));
}

json_t *analysis_json_ranks(int size, const bool *ranks)
{
    json_t *list = json_array();
    for (int rank = 0; rank < size; rank++)
        if (ranks[rank])
            json_array_append_new(list, json_integer(rank));
    return list;
}

static json_t *with_call(const Trace *trace, const TraceSite *site, json_t *object)
{
    json_object_update_new(object, analysis_json_call(trace, site->call, site->place));
    return object;
}

json_t *analysis_json_message(const Trace *trace, uint32_t message)
{
    if (message == TRACE_NONE)
        return json_null();
    TraceMessage sent = analysis_message(trace, message);
    return with_call(trace, analysis_message_site(trace, message),
                     json_pack("{si si si so so}", "sender", sent.sender, "receiver", sent.receiver,
                               "tag", sent.tag, "comm",
                               tool_json_text(trace->comms[sent.comm].name), "bytes",
                               tool_json_known(sent.bytes)));
}

json_t *analysis_json_receive(const Trace *trace, uint32_t receive)
{
    if (receive == TRACE_NONE)
        return json_null();
    TraceReceive posted = analysis_receive(trace, receive);
    return with_call(trace, analysis_receive_site(trace, receive),
                     json_pack("{si sI so so so}", "rank", analysis_receive_rank(trace, receive),
                               "event", (json_int_t)posted.position, "source",
                               tool_json_known(posted.source), "tag", tool_json_known(posted.tag),
                               "comm", tool_json_text(trace->comms[posted.comm].name)));
}

json_t *analysis_json_run(const Trace *trace)
{
    return json_pack("{so si ss so so}", "record", tool_json_text(trace->record), "size",
                     trace->size, "outcome", tool_summary_outcome_name(trace->failure.outcome),
                     "summary", tool_json_text(trace->failure.text), "first_failed",
                     tool_json_known(trace->failure.rank));
}
