/* mpirr record */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libbase/variables.h"
#include "tools/outcome/files.h"
#include "tools/outcome/jobs.h"
#include "tools/util/cli.h"
#include "tools/supervise/record_task.h"
#include "tools/util/folder.h"
#include "tools/outcome/summary.h"
#include "tools/util/text.h"

static RecordingSpec spec;
static bool quiet;
static const char *kept = "all";
static long long seed = -1;

/* The job's file and the ranks both go by the variable. */
static void keep_variable(const char *name)
{
    if (strpbrk(name, "=,"))
        tool_cli_refuse("--keep-env takes one variable's name, not '%s'", name);
    const char *before = base_variable(VARIABLE_KEEP_ENV);
    char *list = before ? base_format("%s,%s", before, name) : base_format("%s", name);
    setenv(base_variable_names[VARIABLE_KEEP_ENV], list, true);
    free(list);
}

static const Option options[] = {
    {"output", 'o', "DIR", "the record's folder (default: the next mpirr-N)", .text = &spec.dir},
    {"keep", 0, "WHICH", "all or failed", .text = &kept},
    {"hang-timeout", 0, "S", "end the job once no rank has progressed for S seconds",
     .seconds = &spec.hang_timeout},
    {"verify", .help = "also keep a checksum of every message, for replay to check",
     .flag = &spec.verify},
    {"no-clocks", .help = "do not record clocks and entropy", .flag = &spec.no_clocks},
    {"serial", .help = "run one thread of a rank at a time, so that data races replay too",
     .flag = &spec.serial},
    {"no-threads", .help = "do not record the order of threads' locks and schedules",
     .flag = &spec.no_threads},
    {"no-files", .help = "do not keep the files that the job reads", .flag = &spec.no_files},
    {"file-budget", 0, "SIZE", "keep at most this much of them (default: 512M)",
     .text = &spec.file_budget},
    {"keep-env", 0, "NAME", "also keep this variable, for scripts; may be repeated",
     .each = keep_variable},
    {"reductions", .help = "keep every result of a floating-point reduction, on each rank",
     .flag = &spec.reductions},
    {"reduction-budget", 0, "SIZE", "otherwise keep at most this much of them (default: 256M)",
     .text = &spec.reduction_budget},
    {"tail-dir", 0, "DIR", "keep the ranks' mapped tails in DIR, such as /dev/shm",
     .text = &spec.tail_dir},
    {"chaos", .help = "delay calls and threads, and vary matches, at random", .flag = &spec.chaos},
    {"seed", 0, "N", "the seed of --chaos, which it implies (default: a new one)", .number = &seed},
    {"unbuffered", .help = "make standard sends and collectives synchronous",
     .flag = &spec.unbuffered},
    {"quiet", 'q', .help = "say nothing about a job that finishes", .flag = &quiet},
    {0},
};

static void tell_summary(const Record *record, bool is_incomplete)
{
    RunSummary summary;
    tool_summary_skim(&summary, record);
    bool finished = summary.outcome == OUTCOME_FINISHED;
    if (!finished) {
        fputs("mpirr: ", stderr);
        tool_jobs_print_prefix(stderr, record);
        tool_summary_print(stderr, &summary);
    }
    Inventory files;
    tool_files_read(&files, record);
    format_inventory_check_copies(&files);
    bool is_damaged = files.problem;
    if (is_damaged)
        base_remark("part of the record is lost: %s", files.problem);
    else
        tool_files_remark_on_unkept(&files);
    uint64_t bytes = tool_files_kept_bytes(&files);
    format_inventory_free(&files);
    for (int rank = 0; rank < record->size; rank++)
        bytes += summary.ranks[rank].bytes;
    char *size = tool_text_size(bytes);
    char *name = tool_text_quote(record->name);
    const char *next =
        is_damaged || (is_incomplete && record->job_count > 1) || summary.outcome == OUTCOME_UNKNOWN
            ? "check"
            : "replay";
    if ((!finished || !quiet) && record->job_count > 1)
        base_remark("recorded %d MPI jobs in %s; next: mpirr %s %s", record->job_count,
                    record->name, next, name);
    else if (!finished || !quiet)
        base_remark("recorded %d rank%s in %s (%s); next: mpirr %s %s", record->size,
                    tool_plural((uint64_t)record->size), record->name, size, next, name);
    free(name);
    free(size);
    tool_summary_free(&summary);
}

static void check_size(const char *option, const char *text)
{
    if (text && !base_parse_size(text, &(long long){0}))
        tool_cli_refuse("--%s takes a size, such as 2G, not '%s'", option, text);
}

/* A script can exit with 0 though one of its jobs has failed. */
static bool has_failed(const RecordingResult *result)
{
    Record record;
    char *problem;
    bool failed = result->status != 0;
    if (format_record_try_open(&record, result->dir, &problem) && !failed) {
        RunSummary summary;
        tool_summary_skim(&summary, &record);
        failed = summary.outcome != OUTCOME_FINISHED && summary.outcome != OUTCOME_UNKNOWN;
        tool_summary_free(&summary);
    }
    free(problem);
    format_record_close(&record);
    return failed;
}

static RecordingResult record_attempt(void)
{
    char *attempt = tool_folder_make_numbered(spec.dir);
    if (!attempt)
        return (RecordingResult){.status = EXIT_MPIRR};
    spec.dir = attempt;
    RecordingResult result = tool_recording_run(&spec);
    if (result.dir && !has_failed(&result)) {
        tool_folder_remove(result.dir);
        free(result.dir);
        result.dir = NULL;
    }
    if (!result.dir)
        rmdir(attempt);
    spec.dir = NULL;
    free(attempt);
    return result;
}

static int run(const Arguments *arguments)
{
    spec.job.command = arguments->trailing;
    check_size("file-budget", spec.file_budget);
    check_size("reduction-budget", spec.reduction_budget);
    bool keeps_all = strcmp(kept, "all") == 0;
    if (!keeps_all && strcmp(kept, "failed") != 0)
        tool_cli_refuse("--keep takes 'all' or 'failed', not '%s'", kept);
    if (spec.serial && spec.no_threads)
        tool_cli_refuse("--serial needs the order of threads, which --no-threads leaves out");
    tool_task_join(&spec);
    if (spec.chaos && seed < 0) {
        seed = tool_recording_fresh_seed();
        if (!quiet)
            base_remark("chaos with --seed %lld", seed);
    }
    spec.chaos = seed >= 0;
    spec.seed = (uint64_t)seed;
    RecordingResult result = keeps_all ? tool_recording_run(&spec) : record_attempt();
    Record record;
    if (result.dir) {
        char *problem;
        if (format_record_try_open(&record, result.dir, &problem))
            tell_summary(&record, result.incomplete);
        free(problem);
        format_record_close(&record);
    }
    free(result.dir);
    return result.status;
}

TOOL_COMMAND(.name = "record", .summary = "run a job and record it",
             .usage = "[OPTIONS] -- COMMAND...",
             .description =
                 "Runs COMMAND, such as 'mpiexec -n 4 ./app', and records what each rank\n"
                 "receives. Exits with the job's status, 124 for a hang, or 125 for an error.\n"
                 "With '--keep failed', each attempt gets the next mpirr-N inside DIR, and one\n"
                 "that passes is removed.\n",
             .options = options, .trailing = TRAILING_COMMAND, .run = run)
