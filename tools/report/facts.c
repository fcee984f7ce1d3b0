/* What the report says in words: the run, its ending and its races. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tools/analysis/audit.h"
#include "tools/report/diagram.h"
#include "tools/launch/relaunch.h"
#include "tools/outcome/summary.h"
#include "tools/util/symbols.h"
#include "tools/util/text.h"

enum { LONGEST_NAME = 300, LONGEST_PASSAGE = 16000, MOST_SENDS = 6, MOST_UNRECEIVED = 10 };

static json_t *clipped(const char *text, int limit)
{
    size_t length = strlen(text);
    if (length <= (size_t)limit)
        return tool_json_text(text);
    return tool_json_take(base_format("%.*s ... %s", limit / 2, text, text + length - limit / 2));
}

json_t *report_text(const char *text)
{
    return clipped(text, LONGEST_NAME);
}

/* Frees `text`. */
static json_t *take_passage(char *text)
{
    json_t *json = clipped(text, LONGEST_PASSAGE);
    free(text);
    return json;
}

json_t *report_place(const Trace *trace, const char *call, uint32_t place)
{
    return json_pack("{ss so so}", "call", call, "at", report_text(trace->places[place].label),
                     "function", report_text(trace->places[place].function));
}

static json_t *ranks_json(const Trace *trace, const bool *included)
{
    int *ranks = base_alloc((size_t)trace->size, sizeof *ranks);
    size_t count = 0;
    for (int rank = 0; rank < trace->size; rank++)
        if (included[rank])
            ranks[count++] = rank;
    json_t *json = count ? tool_json_take(tool_text_ranks(ranks, count)) : json_null();
    free(ranks);
    return json;
}

static json_t *merged(json_t *object, json_t *more)
{
    json_object_update_new(object, more);
    return object;
}

static json_t *tally_json(const Trace *trace, uint64_t count, uint64_t before_failure,
                          const bool *ranks)
{
    return json_pack("{sI sI so}", "count", (json_int_t)count, "beforeFailure",
                     (json_int_t)before_failure, "ranks", ranks_json(trace, ranks));
}

static json_t *group_json(const Trace *trace, const RaceGroup *group)
{
    static const char *const kinds[] = {
        [RACE_MATCH] = "match", [RACE_CANCEL_WON] = "cancelWon", [RACE_CANCEL_LOST] = "cancelLost"};
    json_t *sends = json_array();
    for (size_t i = 0; i < MIN(group->send_count, MOST_SENDS); i++) {
        const RaceSend *send = &group->sends[i];
        json_array_append_new(sends,
                              merged(report_place(trace, format_call_name(send->call), send->place),
                                     json_pack("{sI sI so}", "matched", (json_int_t)send->matched,
                                               "rivalled", (json_int_t)send->rivalled, "ranks",
                                               ranks_json(trace, send->senders))));
    }
    json_t *json = merged(report_place(trace, format_call_name(group->call), group->place),
                          tally_json(trace, group->count, group->before_failure, group->ranks));
    return merged(json, json_pack("{ss so sI sI}", "kind", kinds[group->kind], "sends", sends,
                                  "sendCount", (json_int_t)group->send_count, "example",
                                  (json_int_t)group->example.receive));
}

static json_t *races_json(const Trace *trace, const Races *races)
{
    json_t *groups = json_array();
    for (size_t i = 0; i < MIN(races->group_count, REPORT_GROUPS); i++)
        json_array_append_new(groups, group_json(trace, &races->groups[i]));
    json_t *choices = json_array();
    for (size_t i = 0; i < MIN(races->choice_count, REPORT_GROUPS); i++) {
        const ChoiceGroup *choice = &races->choices[i];
        json_array_append_new(
            choices,
            merged(report_place(trace, format_call_name(choice->call), choice->place),
                   tally_json(trace, choice->count, choice->before_failure, choice->ranks)));
    }
    return json_pack("{sI sI so sI so sI}", "count", (json_int_t)races->count, "wildcards",
                     (json_int_t)races->wildcards, "groups", groups, "groupCount",
                     (json_int_t)races->group_count, "choices", choices, "choiceCount",
                     (json_int_t)races->choice_count);
}

static json_t *unreceived_json(const Trace *trace)
{
    MessageAudit audit;
    analysis_audit_build(trace, NULL, &audit);
    json_t *lines = json_array();
    json_int_t line_count = 0;
    for (size_t i = 0; i < audit.group_count; i++) {
        const ItemGroup *group = &audit.groups[i];
        if (group->first.kind != ITEM_UNRECEIVED || line_count++ >= MOST_UNRECEIVED)
            continue;
        const TraceMessage *first = &trace->messages[group->first.message];
        const TraceSite *site = analysis_call_site(trace, first->sender, first->send_call);
        json_array_append_new(
            lines, merged(report_place(trace, format_call_name(site->call), site->place),
                          json_pack("{sI si si si}", "count", (json_int_t)group->count, "from",
                                    first->sender, "to", first->receiver, "tag", first->tag)));
    }
    free(audit.groups);
    return json_pack("{sI so sI}", "count", (json_int_t)audit.counts[ITEM_UNRECEIVED], "lines",
                     lines, "lineCount", line_count);
}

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

static json_t *ending_json(const Record *record)
{
    RunSummary summary;
    tool_summary_read(&summary, record);
    Text ranks;
    tool_summary_print_ranks(tool_text_open(&ranks), &summary);
    json_t *unreproduced = json_array();
    for (unsigned call = 0; call < CALL_COUNT; call++)
        if (summary.warnings[call])
            json_array_append_new(unreproduced, json_string(format_call_name(call)));
    json_t *json = json_pack(
        "{ss so si si so so so}", "outcome", tool_summary_outcome_name(summary.outcome), "summary",
        take_passage(tool_summary_headline(&summary)), "status", summary.status, "rank",
        summary.first_failed, "backtrace", backtrace_json(&summary), "ranks",
        take_passage(tool_text_close(&ranks)), "unreproduced", unreproduced);
    tool_summary_free(&summary);
    return json;
}

/* Where the value of a NAME=VALUE begins in a word, or NULL. --option=VALUE is no variable. */
static char *find_value(char *word)
{
    size_t option = strncmp(word, "--", 2) == 0 ? strcspn(word, "= ") : 0;
    char *sign = strchr(word + option + (option && word[option]), '=');
    return sign ? sign + 1 : NULL;
}

/* A command may set variables: env A=1, -x A=1, -genv A 1, or inside a script for sh -c. */
static void hide_values(Words *command)
{
    static const char *const setters[] = {"-env", "-genv", "--env", "--genv", NULL};
    static const char *const scripts[] = {"*-env *", "*-genv *", "* <<*", "*|*", NULL};
    for (size_t i = command->count; i-- > 0;) {
        char *word = command->items[i];
        bool is_value = i >= 2 && base_matches_any(command->items[i - 2], setters) &&
                        !strchr(command->items[i - 1], '=');
        const char *value = is_value || base_matches_any(word, scripts) ? word : find_value(word);
        if (value) {
            command->items[i] = base_format("%.*s...", (int)(value - word), word);
            free(word);
        }
    }
}

static json_t *run_json(const Record *record, const Trace *trace)
{
    json_int_t calls = 0;
    for (int rank = 0; rank < trace->size; rank++)
        calls += trace->ranks[rank].call_count;
    Words command = {0};
    tool_relaunch_recorded(record, &command);
    hide_values(&command);
    json_t *json = json_pack(
        "{ss so so so so si sI sI}", "creator", PACKAGE_STRING, "program",
        report_text(trace->program), "command", take_passage(tool_text_command(command.items)),
        "mpi", report_text(format_record_get(record, "mpi", "")), "time",
        report_text(format_record_get(record, "time", "")), "size", trace->size, "calls", calls,
        "messages", (json_int_t)trace->message_count);
    tool_words_free(&command);
    return json;
}

json_t *report_facts(const Record *record, Trace *trace, const TraceFilter *filter)
{
    Diagram diagram;
    Races races;
    report_diagram_init(&diagram, trace, filter);
    analysis_races_find(trace, report_diagram_note_race, &diagram, &races);
    json_t *facts = json_pack("{so so so so so so}", "run", run_json(record, trace), "ending",
                              ending_json(record), "races", races_json(trace, &races), "unreceived",
                              unreceived_json(trace), "traffic", report_traffic(trace), "diagram",
                              report_diagram_finish(&diagram, &races));
    analysis_races_free(&races);
    if (!facts)
        base_fatal("out of memory");
    return facts;
}
