/* mpirr replay */
#include <stdlib.h>

#include "libbase/variables.h"
#include "tools/util/cli.h"
#include "tools/solo/solo.h"
#include "tools/supervise/replay_job.h"

static ReplaySpec spec;
static bool quiet, no_verify;
static long long rank = -1;

static const Option options[] = {
    TOOL_REPLAY_OPTIONS(spec),
    TOOL_TREE_OPTIONS(spec.files),
    {"no-verify", .help = "accept other output, data or order of threads", .flag = &no_verify},
    {"rank", 'r', "R", "for a folder of extracts: the rank to run", .number = &rank},
    {"quiet", 'q', .help = "say nothing about a replay that finishes with no doubts",
     .flag = &quiet},
    {0},
};

static int conclude(Verdict verdict)
{
    if (!quiet || verdict.kind != VERDICT_FINISHED || verdict.caveats || verdict.output_differs ||
        verdict.other_file_differs)
        tool_verdict_print(&verdict);
    free(verdict.report);
    bool differs =
        (verdict.output_differs && !verdict.is_rebuilt) || verdict.caveats & CAVEAT_REDUCTION;
    bool has_departed = verdict.caveats & CAVEAT_ORDER && tool_verdict_is_faithful(&verdict);
    if (no_verify || !(has_departed || (differs && verdict.status == 0)))
        return verdict.status;
    base_remark("the %s is not the recorded one; --no-verify accepts that",
                differs ? "result" : "order of threads");
    return EXIT_MPIRR;
}

static int run_alone(const Arguments *arguments)
{
    RankFile file;
    if (spec.partial)
        tool_cli_refuse("--partial is for records; a damaged extract cannot be replayed");
    if (!tool_solo_open(&file, arguments->operands[0], rank))
        return EXIT_MPIRR;
    int status = conclude(tool_solo_run(&(SoloSpec){&file, arguments->trailing, spec.job.directory,
                                                    spec.no_env, no_verify, spec.files}));
    format_rank_close(&file);
    return status;
}

static int run(const Arguments *arguments)
{
    tool_tree_settle(&spec.files);
    if (tool_solo_is_named(arguments->operands[0]))
        return run_alone(arguments);
    Record record;
    if (!format_record_open_whole(&record, arguments->operands[0]))
        return EXIT_MPIRR;
    if (rank >= 0)
        tool_cli_refuse("--rank is for extracts, which 'mpirr extract' makes from a record");
    spec.record = &record;
    spec.job.command = arguments->trailing;
    char *variables[] = {no_verify ? base_variable_setting(VARIABLE_VERIFY, "0") : NULL, NULL};
    spec.job.variables = variables;
    int status = conclude(tool_replay_complete(tool_replay_job_start(&spec)));
    free(variables[0]);
    format_record_close(&record);
    return status;
}

TOOL_COMMAND(.name = "replay", .summary = "run a recorded job again, in the recorded order",
             .usage = "[DIR | SOLO] [OPTIONS] [-- COMMAND...]",
             .description =
                 "Runs the recorded command, or COMMAND, and forces every rank to see what it saw\n"
                 "then. It changes none of your files. DIR defaults to the latest record.\n"
                 "Given the extract SOLO, it runs that one rank as an ordinary process.\n"
                 "Exits with the job's status, 124 for a hang, or 125 if it leaves the record.\n",
             .options = options, .max_operands = 1, .trailing = TRAILING_OPTIONAL, .run = run)
