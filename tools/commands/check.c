/* mpirr check */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/outcome/files.h"
#include "tools/util/cli.h"
#include "tools/solo/solo.h"
#include "tools/outcome/summary.h"
#include "tools/util/terminal.h"
#include "tools/util/text.h"

enum { EXIT_DAMAGED = 1, MOST_SHOWN = 50 };

static bool json;

static const Option options[] = {
    {"json", .help = "print one JSON object", .flag = &json},
    {0},
};

/* Frees `message`. */
static json_t *add_problem(json_t *problems, const char *kind, int rank, char *message)
{
    json_t *problem = json_pack("{ss so so}", "kind", kind, "rank", tool_json_known(rank),
                                "message", tool_json_take(message));
    json_array_append_new(problems, problem);
    return problem;
}

static void check_rank(json_t *problems, const RankSummary *rank, int number)
{
    if (rank->damage == DAMAGE_NONE && !rank->stopped_errno)
        return;
    json_t *problem =
        rank->damage != DAMAGE_NONE
            ? add_problem(problems, format_damage_name(rank->damage), number,
                          base_format("%s", rank->problem))
            : add_problem(problems, "stopped", number,
                          base_format("the recording of rank %d stopped at call %" PRIu64 ": %s",
                                      number, rank->calls, strerror((int)rank->stopped_errno)));
    json_object_update_new(problem, json_pack("{sI sI}", "usable_events", (json_int_t)rank->events,
                                              "usable_receives", (json_int_t)rank->receives));
}

static json_t *check_ranks(const Record *record, json_t *problems)
{
    RunSummary summary = {0};
    if (record->size)
        tool_summary_read(&summary, record);
    json_int_t events = 0;
    json_int_t receives = 0;
    int whole = 0;
    int unsealed = 0;
    bool replayable = record->size > 0;
    for (int i = 0; i < record->size; i++) {
        const RankSummary *rank = &summary.ranks[i];
        check_rank(problems, rank, i);
        events += (json_int_t)rank->events;
        receives += (json_int_t)rank->receives;
        whole += rank->readable && rank->damage == DAMAGE_NONE && !rank->stopped_errno;
        unsealed += rank->unsealed;
        replayable &= rank->readable;
    }
    json_t *counts =
        json_pack("{si si si sI sI sb sb}", "size", record->size, "whole_ranks", whole,
                  "unsealed_ranks", unsealed, "usable_events", events, "usable_receives", receives,
                  "replayable", replayable, "running", summary.outcome == OUTCOME_RUNNING);
    tool_summary_free(&summary);
    return counts;
}

static void check_rest(const Record *record, json_t *problems)
{
    if (record->job_problem)
        add_problem(problems, format_damage_name(record->job_damage), -1,
                    base_format("%s", record->job_problem));
    char *message;
    Damage damage = format_damage_of(format_record_check_input(record, &message));
    if (message)
        add_problem(problems, format_damage_name(damage), -1, message);
    Inventory files;
    tool_files_read(&files, record);
    format_inventory_check_copies(&files);
    if (files.problem && !record->running)
        add_problem(problems, "files", -1, base_format("%s", files.problem));
    format_inventory_free(&files);
    if (record->stray)
        add_problem(problems, format_damage_name(DAMAGE_MIXED), -1,
                    base_format(RANK_FILE_FORMAT " is mixed up: this run has only %d ranks",
                                record->name, record->stray, record->size));
}

static json_int_t number_in(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static void print_problem(const json_t *problem)
{
    tool_text_print(stdout, json_string_value(json_object_get(problem, "message")));
    if (number_in(problem, "usable_events"))
        printf("\n  usable: its first %lld events, with %lld receives",
               number_in(problem, "usable_events"), number_in(problem, "usable_receives"));
    else if (json_object_get(problem, "usable_events"))
        printf("\n  usable: nothing");
    putchar('\n');
}

static void print_text(const Record *record, const json_t *report, const json_t *problems)
{
    size_t count = json_array_size(problems);
    for (size_t i = 0; i < count && i < MOST_SHOWN; i++)
        print_problem(json_array_get(problems, i));
    if (count > MOST_SHOWN)
        printf("and %zu more; --json lists them all\n", count - MOST_SHOWN);
    printf("%s%s is %s%s: ", tool_style(stdout, count ? STYLE_BAD : STYLE_GOOD), record->name,
           count ? "damaged" : "intact", tool_style(stdout, STYLE_PLAIN));
    if (record->size == 0) {
        puts("nothing in it is usable");
        return;
    }
    printf("%lld of %d ranks are whole; %lld events with %lld receives are usable\n",
           number_in(report, "whole_ranks"), record->size, number_in(report, "usable_events"),
           number_in(report, "usable_receives"));
    if (json_is_true(json_object_get(report, "running")))
        puts("The job is still running.");
    else if (number_in(report, "unsealed_ranks"))
        printf("%lld ranks end in a rank-N.tail, which has no checksum; keep it with the record.\n",
               number_in(report, "unsealed_ranks"));
    if (count)
        puts(json_is_true(json_object_get(report, "replayable"))
                 ? "'mpirr replay --partial' replays the usable part."
                 : "A replay needs the start of every rank's file; 'mpirr dump' reads the rest.");
}

static int check(const Record *record, Damage damage, const char *problem)
{
    json_t *problems = json_array();
    if (damage != DAMAGE_NONE)
        add_problem(problems, format_damage_name(damage), -1, base_format("%s", problem));
    json_t *counts = check_ranks(record, problems);
    check_rest(record, problems);
    bool intact = json_array_size(problems) == 0;
    json_t *report = json_pack("{so sb}", "record", tool_json_text(record->name), "ok", intact);
    json_object_update_new(report, counts);
    json_object_set_new(report, "problems", problems);
    if (json) {
        tool_json_print(report);
    } else {
        print_text(record, report, problems);
        json_decref(report);
    }
    return intact ? 0 : EXIT_DAMAGED;
}

static int run(const Arguments *arguments)
{
    if (tool_solo_is_named(arguments->operands[0]))
        return tool_solo_check(arguments->operands[0], json);
    Record record;
    char *problem;
    Damage damage =
        format_damage_of(format_record_try_open(&record, arguments->operands[0], &problem));
    int status = EXIT_MPIRR;
    if (damage == DAMAGE_NONE || (record.dir && !record.running))
        status = check(&record, damage, problem);
    else
        base_remark("%s", problem);
    free(problem);
    format_record_close(&record);
    return status;
}

TOOL_COMMAND(.name = "check", .summary = "find damage in a record",
             .usage = "[DIR | SOLO] [--json]",
             .description =
                 "Checks every checksum and event, and says how much of a damaged record is\n"
                 "usable. Exits with 0 if it is intact, 1 if it is damaged, or 125 for an error.\n",
             .options = options, .max_operands = 1, .run = run)
