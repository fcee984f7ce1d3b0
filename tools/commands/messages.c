/* mpirr messages */
#include <inttypes.h>
#include <stdlib.h>

#include "tools/analysis/audit.h"
#include "tools/analysis/show.h"
#include "tools/util/cli.h"
#include "tools/util/ranks.h"
#include "tools/util/text.h"
#include "tools/trace/store.h"

enum { EXIT_LOOSE_ENDS = 1 };

static bool json, all, afresh;
static RankList chosen;

static const Option options[] = {
    {"all", 'a', .help = "list each message, not only each pair of lines", .flag = &all},
    {"rank", 'r', "LIST", "only what these ranks sent or were to receive", .ranks = &chosen},
    {"json", .help = "print one JSON object", .flag = &json},
    {"retrace", .help = "replay even if the record has a trace", .flag = &afresh},
    {0},
};

static const struct {
    const char *name, *noun, *result;
    Severity severity;
} KINDS[] = {
    [ITEM_MISMATCHED] = {"mismatched", "message", "of the wrong size", SEVERITY_WARNING},
    [ITEM_UNRECEIVED] = {"unreceived", "message", "never received", SEVERITY_WARNING},
    [ITEM_UNMATCHED] = {"unmatched", "receive", "never matched", SEVERITY_WARNING},
    [ITEM_ORPHANED] = {"orphaned", "receive", "of an untraced send", SEVERITY_NOTE},
    [ITEM_UNFINISHED] = {"unfinished", "message", "matched but never completed", SEVERITY_NOTE},
    [ITEM_CANCELLED] = {"cancelled", "receive", "cancelled", SEVERITY_NOTE},
    [ITEM_DELIVERED] = {"delivered", "message", "delivered", SEVERITY_NOTE},
};

static bool has_flag(const Trace *trace, const Item *item, unsigned flag)
{
    return item->message != TRACE_NONE && analysis_message(trace, item->message).flags & flag;
}

static void write_details(FILE *out, const Trace *trace, const Item *item)
{
    if (item->message == TRACE_NONE) {
        fprintf(out, "on rank %d, ", analysis_receive_rank(trace, item->receive));
        tool_text_put(out, analysis_show_posting(trace, item->receive));
        return;
    }
    tool_text_put(out, analysis_show_message(trace, item->message));
    if (item->mismatch && item->mismatch->room >= 0)
        fprintf(out, ", into room for %" PRId64, item->mismatch->room);
    if (item->mismatch && item->mismatch->received >= 0)
        fprintf(out, ", and %" PRId64 " arrived", item->mismatch->received);
}

static void show_group(const Trace *trace, const ItemGroup *group)
{
    const Item *item = &group->first;
    bool is_pair = item->message != TRACE_NONE && item->receive != TRACE_NONE;
    const TraceSite *site = item->message != TRACE_NONE
                                ? analysis_message_site(trace, item->message)
                                : analysis_receive_site(trace, item->receive);
    Text text;
    FILE *out = tool_text_open(&text);
    tool_text_put(out, analysis_show_call(trace, site->call, site->place));
    fprintf(out, ": %" PRIu64 " %s%s %s, %s", group->count, KINDS[item->kind].noun,
            tool_plural(group->count), KINDS[item->kind].result,
            group->count > 1 ? "the first " : "");
    write_details(out, trace, item);
    if (is_pair && group->count == 1)
        fputs(group->unexpected ? "; unexpected" : "; expected", out);
    else if (is_pair)
        fprintf(out, "; %" PRIu64 " unexpected", group->unexpected);
    if (group->short_count)
        fprintf(out, "; %" PRIu64 " shorter than the buffer", group->short_count);
    if (is_pair) {
        const TraceSite *taker = analysis_receive_site(trace, item->receive);
        fprintf(out, "; to %s at %s", format_call_name(taker->call),
                trace->places[taker->place].label);
    }
    analysis_show(trace->places[site->place].label, KINDS[item->kind].severity, "%s",
                  tool_text_close(&text));
    free(text.data);
}

static void show_item(const Item *item, void *trace)
{
    show_group(trace, &(ItemGroup){*item, 1, 0, has_flag(trace, item, MESSAGE_UNEXPECTED),
                                   has_flag(trace, item, MESSAGE_SHORT)});
}

static void print_text(Trace *trace, const bool *ranks, const MessageAudit *audit)
{
    analysis_show_failure(trace);
    if (all)
        analysis_audit_each(trace, ranks, show_item, trace);
    for (size_t i = 0; i < audit->group_count && !all; i++)
        show_group(trace, &audit->groups[i]);
    printf("%" PRIu64 " message%s, %" PRIu64 " sent before a receive was posted", audit->messages,
           tool_plural(audit->messages), audit->unexpected);
    for (int kind = 0; kind < ITEM_KINDS; kind++)
        if (audit->counts[kind])
            printf("; %" PRIu64 " %s%s %s", audit->counts[kind], KINDS[kind].noun,
                   tool_plural(audit->counts[kind]), KINDS[kind].result);
    putchar('\n');
}

static json_t *item_json(const Trace *trace, const Item *item)
{
    json_t *object = json_pack("{ss so so sb sb}", "kind", KINDS[item->kind].name, "send",
                               analysis_json_message(trace, item->message), "receive",
                               analysis_json_receive(trace, item->receive), "unexpected",
                               has_flag(trace, item, MESSAGE_UNEXPECTED), "short",
                               has_flag(trace, item, MESSAGE_SHORT));
    if (item->mismatch)
        json_object_update_new(object,
                               json_pack("{so so}", "room", tool_json_known(item->mismatch->room),
                                         "received", tool_json_known(item->mismatch->received)));
    return object;
}

static json_t *report_json(const Trace *trace, const MessageAudit *audit)
{
    json_t *counts = json_pack("{sI sI}", "messages", (json_int_t)audit->messages, "unexpected",
                               (json_int_t)audit->unexpected);
    for (int kind = 0; kind < ITEM_KINDS; kind++)
        json_object_set_new(counts, KINDS[kind].name,
                            json_integer((json_int_t)audit->counts[kind]));
    json_t *groups = json_array();
    for (size_t i = 0; i < audit->group_count; i++) {
        const ItemGroup *group = &audit->groups[i];
        json_array_append_new(
            groups,
            json_pack("{ss sI sI sI sI so}", "kind", KINDS[group->first.kind].name, "count",
                      (json_int_t)group->count, "bytes", (json_int_t)group->bytes, "unexpected",
                      (json_int_t)group->unexpected, "short", (json_int_t)group->short_count,
                      "first", item_json(trace, &group->first)));
    }
    json_t *report = analysis_json_run(trace);
    json_object_update_new(report, json_pack("{so so}", "counts", counts, "groups", groups));
    return report;
}

typedef struct {
    const Trace *trace;
    const char *separator;
} Listing;

static void print_item_json(const Item *item, void *context)
{
    Listing *listing = context;
    json_t *object = item_json(listing->trace, item);
    char *line = json_dumps(object, 0);
    printf("%s\n    %s", listing->separator, line);
    listing->separator = ",";
    free(line);
    json_decref(object);
}

/* The list can be far larger than memory, so it is printed item by item. */
static void print_json(Trace *trace, const bool *ranks, const MessageAudit *audit)
{
    json_t *report = report_json(trace, audit);
    if (!all) {
        tool_json_print(report);
        return;
    }
    fputs("{\n  \"messages\": [", stdout);
    analysis_audit_each(trace, ranks, print_item_json, &(Listing){trace, ""});
    fputs("\n  ],", stdout);
    json_dumpf(report, stdout, JSON_INDENT(2) | JSON_EMBED);
    puts("}");
    json_decref(report);
}

static int run(const Arguments *arguments)
{
    Record record;
    if (!format_record_open(&record, arguments->operands[0]))
        return EXIT_MPIRR;
    Trace *trace = tool_ranks_check(&chosen, &record)
                       ? trace_store_get(&record, arguments->trailing, afresh ? TRACE_AFRESH : 0)
                       : NULL;
    format_record_close(&record);
    if (!trace)
        return EXIT_MPIRR;
    bool *ranks = tool_ranks_flags(&chosen, trace->size);
    MessageAudit audit;
    analysis_audit_build(trace, ranks, &audit);
    (json ? print_json : print_text)(trace, ranks, &audit);
    int status = EXIT_SUCCESS;
    for (int kind = 0; kind < ITEM_KINDS; kind++)
        if (audit.counts[kind] && KINDS[kind].severity == SEVERITY_WARNING)
            status = EXIT_LOOSE_ENDS;
    free(audit.groups);
    free(ranks);
    analysis_trace_free(trace);
    return status;
}

TOOL_COMMAND(.name = "messages",
             .summary = "pair every send with its receive, and list what is left",
             .usage = "[DIR] [OPTIONS] [-- COMMAND...]",
             .description =
                 "Pairs each send with its receive, and says whether it was sent before the\n"
                 "receive was posted. Exits with 1 if a message was never received, a receive was\n"
                 "never matched, or a pair disagrees in size. The first time, it replays the\n"
                 "record to trace it, with COMMAND if one is given.\n",
             .options = options, .max_operands = 1, .trailing = TRAILING_OPTIONAL, .run = run)
