/* mpirr races */
#include "tools/analysis/races.h"

#include <inttypes.h>
#include <stdlib.h>

#include "tools/analysis/show.h"
#include "tools/util/cli.h"
#include "tools/util/text.h"
#include "tools/trace/store.h"

enum { EXIT_RACES = 1 };

static bool json, afresh;

static const Option options[] = {
    {"json", .help = "print one JSON object", .flag = &json},
    {"retrace", .help = "replay even if the record has a trace", .flag = &afresh},
    {0},
};

static const struct {
    const char *name, *text;
} KINDS[] = {
    [RACE_MATCH] = {"match", "could have matched another message"},
    [RACE_CANCEL_WON] = {"cancel_won", "was cancelled, and could have matched first"},
    [RACE_CANCEL_LOST] = {"cancel_lost", "matched, and could have been cancelled first"},
};

static void show_count(const Trace *trace, Severity severity, unsigned call, uint32_t place,
                       const char *what, const bool *ranks, uint64_t count, uint64_t before_failure)
{
    char *subject = analysis_show_call(trace, call, place);
    char *where = analysis_show_ranks(trace->size, ranks);
    char *before =
        before_failure ? base_format(", %" PRIu64 " in the failure's past", before_failure) : NULL;
    analysis_show(trace->places[place].label, severity, "%s %s: %" PRIu64 " time%s on %s%s",
                  subject, what, count, tool_plural(count), where, before ? before : "");
    free(before);
    free(where);
    free(subject);
}

static void show_example(const Trace *trace, const RaceGroup *group)
{
    const Race *race = &group->example;
    TraceReceive receive = analysis_receive(trace, race->receive);
    Text text;
    FILE *out = tool_text_open(&text);
    fprintf(out, "%s event %" PRIu32 " of rank %d, ",
            group->count == 1      ? "at"
            : race->before_failure ? "nearest the failure, at"
                                   : "first at",
            receive.position, race->rank);
    if (receive.message != TRACE_NONE)
        fprintf(out, "it matched rank %d (tag %d)", analysis_message(trace, receive.message).sender,
                analysis_message(trace, receive.message).tag);
    else
        fputs("it was cancelled", out);
    bool *senders = base_alloc((size_t)trace->size, sizeof *senders);
    for (uint32_t i = 0; i < race->rival_count; i++)
        senders[analysis_message(trace, race->rivals[i]).sender] = true;
    if (race->rival_count) {
        fputs(" and could have matched ", out);
        tool_text_put(out, analysis_show_ranks(trace->size, senders));
    }
    if (race->rival_count == 1)
        fprintf(out, " (tag %d)", analysis_message(trace, race->rivals[0]).tag);
    analysis_show(trace->places[group->place].label, SEVERITY_NOTE, "%s", tool_text_close(&text));
    free(text.data);
    free(senders);
}

static void show_send(const Trace *trace, const RaceSend *send)
{
    Text text;
    FILE *out = tool_text_open(&text);
    tool_text_put(out, analysis_show_call(trace, send->call, send->place));
    if (send->rivalled) {
        fprintf(out, " sent a rival %" PRIu64 " time%s, from ", send->rivalled,
                tool_plural(send->rivalled));
        tool_text_put(out, analysis_show_ranks(trace->size, send->senders));
    }
    if (send->matched)
        fprintf(out, "%s sent the match %" PRIu64 " time%s", send->rivalled ? ", and" : "",
                send->matched, tool_plural(send->matched));
    analysis_show(trace->places[send->place].label, SEVERITY_NOTE, "%s", tool_text_close(&text));
    free(text.data);
}

static void print_text(const Trace *trace, const Races *races)
{
    analysis_show_failure(trace);
    for (size_t i = 0; i < races->group_count; i++) {
        const RaceGroup *group = &races->groups[i];
        show_count(trace, SEVERITY_WARNING, group->call, group->place, KINDS[group->kind].text,
                   group->ranks, group->count, group->before_failure);
        show_example(trace, group);
        for (size_t j = 0; j < group->send_count; j++)
            show_send(trace, &group->sends[j]);
    }
    if (races->count)
        printf("%" PRIu64 " race%s at %zu place%s", races->count, tool_plural(races->count),
               races->group_count, tool_plural(races->group_count));
    else
        printf("no races");
    printf("; the run has %" PRIu32 " message%s and %" PRIu64
           " receive%s or probe%s from any source\n",
           trace->message_count, tool_plural(trace->message_count), races->wildcards,
           tool_plural(races->wildcards), tool_plural(races->wildcards));
    if (races->wildcards && trace->failure.outcome != OUTCOME_FINISHED)
        puts("the run was cut short, and what its ranks had yet to send is not counted");
    if (races->has_one_sided)
        puts("the run has one-sided calls, whose order is not searched and may change its result");
    if (races->has_failed_polls)
        puts("a poll that failed might have succeeded; that is not searched, and may change the "
             "result");
    if (races->choice_count)
        puts("\nApart from races, the order of completion can vary:");
    for (size_t i = 0; i < races->choice_count; i++) {
        const ChoiceGroup *group = &races->choices[i];
        show_count(trace, SEVERITY_NOTE, group->call, group->place,
                   "had several requests to choose from", group->ranks, group->count,
                   group->before_failure);
    }
}

static json_t *count_json(const Trace *trace, unsigned call, uint32_t place, const bool *ranks,
                          uint64_t count, uint64_t before_failure)
{
    json_t *object = analysis_json_call(trace, call, place);
    json_object_update_new(object, json_pack("{sI sI so}", "count", (json_int_t)count,
                                             "before_failure", (json_int_t)before_failure, "ranks",
                                             analysis_json_ranks(trace->size, ranks)));
    return object;
}

static json_t *group_json(const Trace *trace, const RaceGroup *group)
{
    json_t *sends = json_array();
    for (size_t i = 0; i < group->send_count; i++) {
        const RaceSend *send = &group->sends[i];
        json_t *object = analysis_json_call(trace, send->call, send->place);
        json_object_update_new(object,
                               json_pack("{sI sI so}", "rivalled", (json_int_t)send->rivalled,
                                         "matched", (json_int_t)send->matched, "senders",
                                         analysis_json_ranks(trace->size, send->senders)));
        json_array_append_new(sends, object);
    }
    const Race *race = &group->example;
    json_t *rivals = json_array();
    for (uint32_t i = 0; i < race->rival_count; i++)
        json_array_append_new(rivals, analysis_json_message(trace, race->rivals[i]));
    json_t *object = count_json(trace, group->call, group->place, group->ranks, group->count,
                                group->before_failure);
    json_object_update_new(
        object,
        json_pack("{ss so s{so so so}}", "kind", KINDS[group->kind].name, "sends", sends, "example",
                  "receive", analysis_json_receive(trace, race->receive), "matched",
                  analysis_json_message(trace, analysis_receive(trace, race->receive).message),
                  "rivals", rivals));
    return object;
}

static void print_json(const Trace *trace, const Races *races)
{
    json_t *groups = json_array();
    for (size_t i = 0; i < races->group_count; i++)
        json_array_append_new(groups, group_json(trace, &races->groups[i]));
    json_t *choices = json_array();
    for (size_t i = 0; i < races->choice_count; i++) {
        const ChoiceGroup *group = &races->choices[i];
        json_array_append_new(choices, count_json(trace, group->call, group->place, group->ranks,
                                                  group->count, group->before_failure));
    }
    json_t *report = analysis_json_run(trace);
    json_object_update_new(
        report, json_pack("{sI sI sI so so}", "message_count", (json_int_t)trace->message_count,
                          "wildcard_count", (json_int_t)races->wildcards, "race_count",
                          (json_int_t)races->count, "races", groups, "completion_order", choices));
    json_object_set_new(report, "one_sided", json_boolean(races->has_one_sided));
    json_object_set_new(report, "failed_polls", json_boolean(races->has_failed_polls));
    tool_json_print(report);
}

static int run(const Arguments *arguments)
{
    Record record;
    if (!format_record_open(&record, arguments->operands[0]))
        return EXIT_MPIRR;
    Trace *trace = trace_store_get(&record, arguments->trailing, afresh ? TRACE_AFRESH : 0);
    format_record_close(&record);
    if (!trace)
        return EXIT_MPIRR;
    Races races;
    analysis_races_find(trace, NULL, NULL, &races);
    (json ? print_json : print_text)(trace, &races);
    int status = races.count ? EXIT_RACES : EXIT_SUCCESS;
    analysis_races_free(&races);
    analysis_trace_free(trace);
    return status;
}

TOOL_COMMAND(.name = "races",
             .summary = "list the receives that could have matched another message",
             .usage = "[DIR] [OPTIONS] [-- COMMAND...]",
             .description =
                 "Lists by source line each receive or probe that could have matched another\n"
                 "message, with the sends that competed for it. Those that a failure depends on\n"
                 "come first. The first time, it replays the record to trace it, with COMMAND if\n"
                 "one is given. Exits with 1 if there are races, and 0 if there are none.\n",
             .options = options, .max_operands = 1, .trailing = TRAILING_OPTIONAL, .run = run)
