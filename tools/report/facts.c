/* What the report says in words: the run, its races and its files. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tools/analysis/audit.h"
#include "tools/analysis/show.h"
#include "tools/report/diagram.h"
#include "tools/launch/relaunch.h"
#include "tools/outcome/files.h"
#include "tools/report/source.h"
#include "tools/util/text.h"

enum { LONGEST_NAME = 300, LONGEST_PASSAGE = 16000, MOST_SENDS = 6, MOST_UNRECEIVED = 10 };
enum { MOST_FILES = 200 };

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

json_t *report_take_passage(char *text)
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

json_t *report_place_source(const Report *report, uint32_t place)
{
    const TracePlace *at = &report->trace->places[place];
    return report->has_source
               ? report_source(report->record, report->trace->program, at->file, at->line)
               : json_null();
}

static json_t *ranks_json(const Trace *trace, const bool *ranks)
{
    return memchr(ranks, true, (size_t)trace->size)
               ? tool_json_take(analysis_show_ranks(trace->size, ranks))
               : json_null();
}

json_t *report_merged(json_t *object, json_t *more)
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

static json_t *group_json(const Report *report, const RaceGroup *group)
{
    const Trace *trace = report->trace;
    static const char *const kinds[] = {
        [RACE_MATCH] = "match", [RACE_CANCEL_WON] = "cancelWon", [RACE_CANCEL_LOST] = "cancelLost"};
    json_t *sends = json_array();
    for (size_t i = 0; i < MIN(group->send_count, MOST_SENDS); i++) {
        const RaceSend *send = &group->sends[i];
        json_array_append_new(
            sends, report_merged(report_place(trace, format_call_name(send->call), send->place),
                                 json_pack("{sI sI so}", "matched", (json_int_t)send->matched,
                                           "rivalled", (json_int_t)send->rivalled, "ranks",
                                           ranks_json(trace, send->senders))));
    }
    json_t *json =
        report_merged(report_place(trace, format_call_name(group->call), group->place),
                      tally_json(trace, group->count, group->before_failure, group->ranks));
    return report_merged(json, json_pack("{ss so so sI sI}", "kind", kinds[group->kind], "source",
                                         report_place_source(report, group->place), "sends", sends,
                                         "sendCount", (json_int_t)group->send_count, "example",
                                         (json_int_t)group->example.receive));
}

static json_t *races_json(const Report *report, const Races *races)
{
    const Trace *trace = report->trace;
    json_t *groups = json_array();
    for (size_t i = 0; i < MIN(races->group_count, REPORT_GROUPS); i++)
        json_array_append_new(groups, group_json(report, &races->groups[i]));
    json_t *choices = json_array();
    for (size_t i = 0; i < MIN(races->choice_count, REPORT_GROUPS); i++) {
        const ChoiceGroup *choice = &races->choices[i];
        json_array_append_new(
            choices,
            report_merged(report_place(trace, format_call_name(choice->call), choice->place),
                          tally_json(trace, choice->count, choice->before_failure, choice->ranks)));
    }
    return json_pack("{sI sI so sI so sI sb sb}", "count", (json_int_t)races->count, "wildcards",
                     (json_int_t)races->wildcards, "groups", groups, "groupCount",
                     (json_int_t)races->group_count, "choices", choices, "choiceCount",
                     (json_int_t)races->choice_count, "oneSided", races->has_one_sided,
                     "failedPolls", races->has_failed_polls);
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
        TraceMessage first = analysis_message(trace, group->first.message);
        const TraceSite *site = analysis_call_site(trace, first.sender, first.send_call);
        json_array_append_new(
            lines,
            report_merged(report_place(trace, format_call_name(site->call), site->place),
                          json_pack("{sI si si si}", "count", (json_int_t)group->count, "from",
                                    first.sender, "to", first.receiver, "tag", first.tag)));
    }
    free(audit.groups);
    return json_pack("{sI so sI}", "count", (json_int_t)audit.counts[ITEM_UNRECEIVED], "lines",
                     lines, "lineCount", line_count);
}

/* Names under the job's folder are given from there. */
static json_t *files_json(const Record *record)
{
    Inventory inventory;
    tool_files_read(&inventory, record);
    json_t *all = tool_files_json(&inventory);
    const char *home = format_record_get(record, "cwd", "/");
    json_t *listed = json_array();
    for (size_t i = 0; i < MIN(json_array_size(all), MOST_FILES); i++) {
        json_t *file = json_array_get(all, i);
        const char *path = json_string_value(json_object_get(file, "path"));
        const char *rest = base_path_below(path, home);
        json_object_set_new(file, "path", report_text(rest && *rest ? rest + 1 : path));
        json_array_append(listed, file);
    }
    json_t *json =
        json_pack("{so sI}", "listed", listed, "count", (json_int_t)json_array_size(all));
    json_decref(all);
    format_inventory_free(&inventory);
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
    json_t *json =
        json_pack("{ss so so so so si sI sI}", "creator", PACKAGE_STRING, "program",
                  report_text(trace->program), "command",
                  report_take_passage(tool_text_command(command.items)), "mpi",
                  report_text(format_record_get(record, "mpi", "")), "time",
                  report_text(format_record_get(record, "time", "")), "size", trace->size, "calls",
                  calls, "messages", (json_int_t)trace->message_count);
    tool_words_free(&command);
    return json;
}

json_t *report_facts(const Record *record, Trace *trace, const TraceFilter *filter, bool has_source)
{
    Report report = {.record = record, .trace = trace, .has_source = has_source};
    tool_summary_read(&report.summary, record);
    Diagram diagram;
    Races races;
    report_diagram_init(&diagram, &report, filter);
    analysis_races_find(trace, report_diagram_note_race, &diagram, &races);
    json_t *facts =
        json_pack("{so so so so so so so}", "files", files_json(record), "run",
                  run_json(record, trace), "ending", report_ending(&report), "races",
                  races_json(&report, &races), "unreceived", unreceived_json(trace), "traffic",
                  report_traffic(trace), "diagram", report_diagram_finish(&diagram, &races));
    analysis_races_free(&races);
    tool_summary_free(&report.summary);
    if (!facts)
        base_fatal("out of memory");
    return facts;
}
