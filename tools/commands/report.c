/* mpirr report */
#include "tools/report/report.h"
#include "tools/util/cli.h"
#include "tools/export/selection.h"

static const char *output = "mpirr-report.html";
static Selection selection;
static bool no_source;

static int run(const Arguments *arguments)
{
    Record record;
    if (!export_output_check(&report_page, output) ||
        !format_record_open(&record, arguments->operands[0]))
        return EXIT_MPIRR;
    Trace *trace = export_selection_trace(&selection, &record, arguments->trailing);
    bool written = false;
    if (trace) {
        json_t *facts = report_facts(&record, trace, &selection.filter, !no_source);
        analysis_trace_free(trace);
        written = export_output_write(&report_page, output, facts);
        json_decref(facts);
    }
    export_selection_free(&selection);
    format_record_close(&record);
    return written ? 0 : EXIT_MPIRR;
}

static const Option options[] = {
    {"output", 'o', "FILE", "the page (mpirr-report.html); - is standard output", .text = &output},
    {"no-source", .help = "quote no lines of the program", .flag = &no_source},
    SELECTION_OPTIONS(selection),
    {0},
};

TOOL_COMMAND(
        .name = "report", .summary = "write one HTML page that explains a run",
        .usage = "[DIR] [-o FILE] [OPTIONS] [-- COMMAND...]",
        .description =
            "Writes a self-contained page to attach to a bug: how the run ended, its races,\n"
            "with a few lines of source, a message diagram, the traffic and the files' names.\n"
            "A traced replay is run if the record has no trace yet; COMMAND replaces the\n"
            "recorded one. The ranks and times choose what the diagram shows. Nothing is\n"
            "overwritten but an earlier report.\n",
        .options = options, .max_operands = 1, .trailing = TRAILING_OPTIONAL, .run = run)
