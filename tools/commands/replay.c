/* mpirr replay */
#include <stdlib.h>

#include "tools/cli.h"
#include "tools/replay.h"

static ReplaySpec spec;
static bool quiet;

static const Option options[] = {
    TOOL_REPLAY_OPTIONS(spec),
    {"quiet", 'q', .help = "say nothing about a replay that finishes with no doubts",
     .flag = &quiet},
    {0},
};

static int run(const Arguments *arguments)
{
    Record record;
    if (!tool_record_open(&record, arguments->operands[0]))
        return EXIT_MPIRR;
    spec.record = &record;
    spec.job.command = arguments->trailing;
    Verdict verdict = tool_replay_run(&spec);
    if (!quiet || verdict.kind != VERDICT_FINISHED || verdict.doubts)
        tool_verdict_print(&verdict);
    free(verdict.report);
    tool_record_close(&record);
    return verdict.status;
}

TOOL_COMMAND(.name = "replay", .summary = "run a recorded job again, in the recorded order",
             .usage = "[DIR] [OPTIONS] [-- COMMAND...]",
             .description =
                 "Runs the recorded command, or COMMAND, and forces every rank to see what it saw\n"
                 "then. The job writes its output files again. DIR defaults to the latest record.\n"
                 "Exits with the job's status, 124 for a hang, or 125 if it leaves the record.\n",
             .options = options, .max_operands = 1, .trailing = TRAILING_OPTIONAL, .run = run)
