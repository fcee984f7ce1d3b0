/* mpirr check */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/outcome/files.h"
#include "tools/outcome/fit.h"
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

/* Over all jobs that are checked. */
typedef struct {
    json_int_t events, receives;
    int size, whole, unsealed;
    bool replayable, running;
} Totals;

static void check_ranks(const Record *job, json_t *problems, Totals *totals)
{
    RunSummary summary;
    tool_summary_read(&summary, job);
    for (int i = 0; i < job->size; i++) {
        const RankSummary *rank = &summary.ranks[i];
        check_rank(problems, rank, i);
        totals->events += (json_int_t)rank->events;
        totals->receives += (json_int_t)rank->receives;
        totals->whole += rank->readable && rank->damage == DAMAGE_NONE && !rank->stopped_errno;
        totals->unsealed += rank->unsealed;
        totals->replayable &= rank->readable;
    }
    totals->size += job->size;
    totals->running |= summary.outcome == OUTCOME_RUNNING;
    char *misfit = tool_fit_find_problem(&summary);
    if (misfit)
        add_problem(problems, "misfit", -1, misfit);
    if (job->stray)
        add_problem(problems, format_damage_name(DAMAGE_MIXED), -1,
                    base_format(RANK_FILE_FORMAT " is mixed up: this run has only %d ranks",
                                job->ranks_dir, job->stray, job->size));
    tool_summary_free(&summary);
}

/* The replay of a job needs those before it. */
static json_t *check_jobs(const Record *record, json_t *problems)
{
    Totals totals = {.replayable = true};
    int last = record->job_is_named ? record->job_number : record->job_count;
    for (int number = 1; number <= last; number++) {
        Record job;
        char *problem;
        Damage damage =
            format_damage_of(format_record_try_open_job(&job, record, number, &problem));
        if (damage == DAMAGE_NONE)
            check_ranks(&job, problems, &totals);
        else
            add_problem(problems, format_damage_name(damage), -1, problem);
        totals.replayable &= damage == DAMAGE_NONE;
        format_record_close(&job);
    }
    return json_pack("{si si si si sI sI sb sb}", "jobs", last, "size", totals.size, "whole_ranks",
                     totals.whole, "unsealed_ranks", totals.unsealed, "usable_events",
                     totals.events, "usable_receives", totals.receives, "replayable",
                     totals.replayable, "running", totals.running);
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
    if (number_in(report, "size") == 0) {
        puts("nothing in it is usable");
        return;
    }
    if (number_in(report, "jobs") > 1)
        printf("in %lld jobs, ", number_in(report, "jobs"));
    printf("%lld of %lld ranks are whole; %lld events with %lld receives are usable\n",
           number_in(report, "whole_ranks"), number_in(report, "size"),
           number_in(report, "usable_events"), number_in(report, "usable_receives"));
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

static int check(const Record *record)
{
    json_t *problems = json_array();
    json_t *counts = check_jobs(record, problems);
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
        status = check(&record);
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
