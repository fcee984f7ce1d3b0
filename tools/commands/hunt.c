/* mpirr hunt */
#include "tools/hunt/hunt.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/util/cli.h"
#include "tools/hunt/culprit.h"
#include "tools/hunt/folder.h"
#include "tools/supervise/record_job.h"
#include "tools/util/terminal.h"
#include "tools/util/folder.h"
#include "tools/util/text.h"

enum { EXIT_FOUND = 1 };

static Hunt hunt = {.setup.hang_timeout = 5};
static const char *output, *strategy = "both";
static long long runs = 100, experiments = 30, seed = -1;
static double budget;
static bool json;

static const Option options[] = {
    {"output", 'o', "DIR", "the failing record's folder (default: the next mpirr-N)",
     .text = &output},
    {"runs", 0, "N", "give up after N runs (default: 100)", .number = &runs},
    {"time", 0, "S", "give up after S seconds", .seconds = &budget},
    {"seed", 0, "N", "the seed of all choices (default: a new one)", .number = &seed},
    {"check", 0, "COMMAND", "a shell command that reads a run's output, and fails if it is wrong",
     .text = &hunt.setup.check},
    {"hang-timeout", 0, "S", "a run hangs if no rank progresses for S seconds (default: 5)",
     .seconds = &hunt.setup.hang_timeout},
    {"unbuffered", .help = "make standard sends and collectives synchronous",
     .flag = &hunt.setup.unbuffered},
    {"strategy", 0, "NAME", "chaos, directed or both (default)", .text = &strategy},
    {"narrow", 0, "N", "spend up to N more runs on naming the culprit (default: 30)",
     .number = &experiments},
    {"verbose", 'v', .help = "say how each run went", .flag = &hunt.setup.verbose},
    {"json", .help = "also print the result as JSON", .flag = &json},
    {0},
};

static void print_variations(FILE *out, unsigned variations)
{
    static const char *const names[] = {"failed polls",
                                        "the order of completions",
                                        "clocks",
                                        "threads",
                                        "one-sided or unreproduced calls",
                                        "entropy",
                                        "the order of its threads' calls",
                                        "files that it changes",
                                        "signals",
                                        "process ids or the machine's state",
                                        "the order of its threads"};
    variations &= variations & VARIES_ORDER ? ~(unsigned)(VARIES_THREADS | VARIES_CALLERS) : ~0U;
    variations &= variations & VARIES_THREADS ? ~(unsigned)VARIES_CALLERS : ~0U;
    for (size_t i = 0, shown = 0; i < COUNT_OF(names); i++)
        if (variations >> i & 1)
            fprintf(out, "%s%s", !shown++ ? "" : variations >> (i + 1) ? ", " : " and ", names[i]);
}

static void print_coverage(FILE *out)
{
    const Explorer *explorer = &hunt.explorer;
    if (hunt_is_exhausted(&hunt) && !explorer->variations) {
        fprintf(
            out,
            "\n  every matching has been tried (%zu in all): each way that the receives, probes and"
            "\n  cancels can match on this input and number of ranks",
            explorer->matchings);
    } else if (explorer->matchings) {
        fprintf(out, "\n  %zu matching%s seen; ", explorer->matchings,
                tool_plural(explorer->matchings));
        if (hunt_is_exhausted(&hunt)) {
            fputs("their races lead to no other, but there may be more,\n  since the program also "
                  "sees ",
                  out);
            print_variations(out, explorer->variations);
        } else {
            fputs(explorer->alternative_count ? "their races lead to more" : "there may be more",
                  out);
        }
    }
    if (hunt.voided)
        fprintf(out, "\n  %" PRIu64 " run%s discarded: the program did not take the planned path",
                hunt.voided, hunt.voided == 1 ? " was" : "s were");
}

static void report_nothing(void)
{
    Text text;
    print_coverage(tool_text_open(&text));
    base_remark("no failure in %" PRIu64 " run%s (--seed %" PRIu64 ")%s", hunt.runs,
                tool_plural(hunt.runs), hunt.seed, tool_text_close(&text));
    free(text.data);
}

static json_t *name_culprit(void)
{
    if (experiments == 0 || tool_job_interruption())
        return json_null();
    if (!hunt.passing)
        hunt_seek_passing(&hunt);
    if (!hunt.passing) {
        base_remark("no run has passed, so there is none to compare it with");
        return json_null();
    }
    Culprit culprit = hunt_culprit_find(&hunt.setup, hunt.failing, hunt.passing, &hunt.handovers,
                                        (unsigned)MIN(experiments, INT32_MAX));
    tool_progress_end();
    hunt_culprit_print(&culprit, hunt.failing, hunt.passing);
    json_t *described = hunt_culprit_json(&culprit, hunt.failing, hunt.passing);
    hunt_culprit_free(&culprit);
    return described;
}

/* The record goes to its place first, so that it is safe whatever happens during the rest. */
static json_t *report_failure(const char *name)
{
    Trial *trial = hunt.failing;
    hunt_trial_print_output(trial);
    base_remark("run %" PRIu64 " (%s%s, --seed %" PRIu64 ") failed: %s", hunt.runs, trial->method,
                trial->is_serial ? ", serial" : "", hunt.seed, trial->headline);
    if (!hunt_folder_move(trial->record_dir, name))
        exit(EXIT_MPIRR);
    free(trial->record_dir);
    trial->record_dir = base_format("%s", name);

    hunt.setup.deadline = 0;
    bool confirmed = hunt_trial_confirm(&hunt.setup, trial, false);
    if (confirmed)
        base_remark("a replay fails in the same way");
    json_t *failure = json_pack(
        "{so ss sb ss so sb so}", "record", tool_json_text(name), "method", trial->method, "serial",
        trial->is_serial, "outcome",
        trial->check_failed ? "check" : tool_summary_outcome_name(trial->outcome), "summary",
        tool_json_text(trial->headline), "confirmed", confirmed, "culprit", name_culprit());
    char *quoted = tool_text_quote(name);
    base_remark("kept the failing run in %s; next: mpirr debug %s", name, quoted);
    free(quoted);
    return failure;
}

static int conclude(const char *name)
{
    if (hunt.erred)
        return EXIT_MPIRR;
    if (!hunt.failing)
        report_nothing();
    json_t *failure = hunt.failing ? report_failure(name) : json_null();
    if (json)
        tool_json_print(json_pack(
            "{sI sI sI sI sb sO}", "seed", (json_int_t)hunt.seed, "runs", (json_int_t)hunt.runs,
            "discarded", (json_int_t)hunt.voided, "matchings", (json_int_t)hunt.explorer.matchings,
            "exhaustive", hunt_is_exhausted(&hunt) && !hunt.explorer.variations && !hunt.failing,
            "failure", failure));
    json_decref(failure);
    if (hunt.failing)
        return EXIT_FOUND;
    if (tool_job_interruption())
        return SHELL_SIGNAL_BASE + tool_job_interruption();
    if (hunt.runs == 0)
        base_remark("the first run did not end within --time");
    return hunt.runs ? 0 : EXIT_MPIRR;
}

/* The runs are made inside the record's folder, which every host can reach. */
static char *make_work_folder(const char *name)
{
    char *path = base_format("%s/hunt", name);
    char *absolute = mkdir(path, 0700) == 0 ? realpath(path, NULL) : NULL;
    if (!absolute)
        base_remark("cannot create %s: %s", path, strerror(errno));
    free(path);
    return absolute;
}

static int run(const Arguments *arguments)
{
    static const char *const strategies[] = {"both", "chaos", "directed", NULL};
    hunt.strategy = (Strategy)tool_cli_choose("strategy", strategy, strategies);
    if (runs == 0)
        tool_cli_refuse("--runs must be at least 1");
    hunt.max_runs = (uint64_t)runs;
    hunt.seed = (uint64_t)(seed < 0 ? tool_recording_fresh_seed() : seed);
    hunt.setup.command = arguments->trailing;
    hunt.setup.deadline = budget > 0 ? tool_seconds() + budget : 0;

    tool_job_catch_signals();
    bool made;
    char *name = tool_recording_claim(output, &made);
    if (!name)
        return EXIT_MPIRR;
    int status = EXIT_MPIRR;
    if ((hunt.setup.dir = make_work_folder(name))) {
        hunt_search(&hunt);
        status = conclude(name);
        hunt_free(&hunt);
        tool_folder_remove(hunt.setup.dir);
    }
    if (made && status != EXIT_FOUND)
        rmdir(name);
    free(hunt.setup.dir);
    free(name);
    return status;
}

TOOL_COMMAND(.name = "hunt", .summary = "steer a job's races until it fails, and keep that record",
             .usage = "[OPTIONS] -- COMMAND...",
             .description =
                 "Records COMMAND again and again, steering its races within MPI's rules, until\n"
                 "it crashes, hangs or fails the check. Keeps that record and names the matches,\n"
                 "or the order of threads, that cause the failure. Exits with 1 if it found one,\n"
                 "and 0 if not.\n",
             .options = options, .trailing = TRAILING_COMMAND, .run = run)
