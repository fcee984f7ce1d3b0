/* mpirr export */
#include "tools/util/cli.h"
#include "tools/export/formats.h"
#include "tools/export/selection.h"
#include "tools/export/timeline.h"

static const char *format;
static const char *output;
static Selection selection;

static const OutputKind *choose_format(void)
{
    static const char *const names[] = {"perfetto", "clog2", "otf2", NULL};
    static const OutputKind *const kinds[COUNT_OF(names)] = {
        &export_perfetto,
        &export_clog2,
#ifdef HAVE_OTF2
        &export_otf2,
#endif
    };
    if (!format)
        tool_cli_refuse("choose a format with --format: perfetto, otf2 or clog2");
    const OutputKind *kind = kinds[tool_cli_choose("format", format, names)];
    if (!kind)
        base_fatal("this mpirr was built without libotf2; install it and configure --with-otf2");
    return kind;
}

static int run(const Arguments *arguments)
{
    const OutputKind *kind = choose_format();
    if (!output)
        tool_cli_refuse("name the output with -o");
    Record record;
    if (!export_output_check(kind, output) || !format_record_open(&record, arguments->operands[0]))
        return EXIT_MPIRR;
    Trace *trace = export_selection_trace(&selection, &record, arguments->trailing);
    bool written = false;
    if (trace) {
        Timeline timeline;
        export_timeline_init(&timeline, trace, &selection.filter);
        written = export_output_write(kind, output, &timeline);
        export_timeline_free(&timeline);
        analysis_trace_free(trace);
    }
    export_selection_free(&selection);
    format_record_close(&record);
    return written ? 0 : EXIT_MPIRR;
}

static const Option options[] = {
    {"format", 'f', "FORMAT", "perfetto, otf2 or clog2", .text = &format},
    {"output", 'o', "PATH", "the file, or for otf2 the folder; - is standard output",
     .text = &output},
    SELECTION_OPTIONS(selection),
    {0},
};

TOOL_COMMAND(.name = "export", .summary = "write a timeline for Perfetto, Vampir or Jumpshot",
             .usage = "[DIR] --format FORMAT -o PATH [OPTIONS] [-- COMMAND...]",
             .description =
                 "Writes the run as a timeline: a track for each rank, calls as states, messages\n"
                 "as arrows, and marks on the races and the failure. Times are those of a traced\n"
                 "replay, which is run if the record has no trace yet; COMMAND replaces the\n"
                 "recorded one. Nothing is overwritten but an earlier export in the same format.\n",
             .options = options, .max_operands = 1, .trailing = TRAILING_OPTIONAL, .run = run)
