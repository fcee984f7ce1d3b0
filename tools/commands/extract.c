/* mpirr extract */
#include <stdlib.h>
#include <string.h>

#include "tools/util/cli.h"
#include "tools/util/ranks.h"
#include "tools/solo/extraction.h"

static ReplaySpec spec;
static RankList listed;
static const char *output;
static bool verbose;

static const Option options[] = {
    {"rank", 'r', "LIST", "the ranks, such as 3 or 0-3,8 (the one that failed)", .ranks = &listed},
    {"output", 'o', "SOLO", "the file to make, or for several ranks the folder", .text = &output},
    {"directory", 'C', "DIR", "run in DIR instead of the recorded folder",
     .text = &spec.job.directory},
    {"no-env", .help = "do not restore the recorded variables", .flag = &spec.no_env},
    {"verbose", 'v', .help = "show the job's output", .flag = &verbose},
    {0},
};

static bool choose(const Record *record, bool *chosen)
{
    for (int rank = 0; rank < record->size && listed.count; rank++)
        chosen[rank] = tool_ranks_has(&listed, rank);
    if (listed.count)
        return tool_ranks_check(&listed, record);
    RunSummary summary;
    tool_summary_skim(&summary, record);
    int rank = record->size == 1 ? 0 : summary.first_failed;
    tool_summary_free(&summary);
    if (rank < 0)
        base_remark("no rank of %s failed; choose one with --rank", record->name);
    else
        chosen[rank] = true;
    return rank >= 0;
}

static char *name_output(const Record *record, const bool *chosen)
{
    if (output) {
        size_t length = strlen(output);
        while (length > 1 && output[length - 1] == '/')
            length--;
        return base_format("%.*s", (int)length, output);
    }
    int count = 0;
    int last = 0;
    for (int rank = 0; rank < record->size; rank++) {
        count += chosen[rank];
        last = chosen[rank] ? rank : last;
    }
    return count == 1 ? base_format("%s-rank-%d.solo", basename(record->dir), last)
                      : base_format("%s-ranks", basename(record->dir));
}

static int run(const Arguments *arguments)
{
    if (output && !*output)
        tool_cli_refuse("--output takes a name");
    Record record;
    if (!format_record_open(&record, arguments->operands[0]))
        return EXIT_MPIRR;
    spec.record = &record;
    spec.job.command = arguments->trailing;
    spec.job.silent = !verbose;
    bool *chosen = base_alloc((size_t)record.size, sizeof *chosen);
    char *name = choose(&record, chosen) ? name_output(&record, chosen) : NULL;
    bool made = name && tool_extract(&spec, chosen, name, false);
    free(name);
    free(chosen);
    format_record_close(&record);
    return made ? 0 : EXIT_MPIRR;
}

TOOL_COMMAND(.name = "extract", .summary = "save one rank, to replay and debug with no MPI job",
             .usage = "[DIR] [--rank R] [-o SOLO] [OPTIONS] [-- COMMAND...]",
             .description =
                 "Replays the job once, and saves everything that MPI gave the rank in the file\n"
                 "SOLO. 'mpirr replay SOLO' and 'mpirr debug SOLO' then run that rank as one\n"
                 "ordinary process.\n",
             .options = options, .max_operands = 1, .trailing = TRAILING_OPTIONAL, .run = run)
