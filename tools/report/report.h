/* The report: one HTML page that explains a run to someone who has neither mpirr nor the record. It
 * shows how the run ended, its races and its traffic, and holds its own style, scripts and facts,
 * so it needs no network.
 *
 * The facts are JSON, which the page's scripts draw; text from the run never becomes markup. Every
 * list and text in them has a limit, so the page stays small however long the run was.
 */
#ifndef TOOLS_REPORT_REPORT_H
#define TOOLS_REPORT_REPORT_H

#include "tools/analysis/races.h"
#include "tools/export/output.h"
#include "tools/util/json.h"
#include "libformat/record.h"

enum { REPORT_GROUPS = 30, REPORT_RIVALS = 8 };

/* Its subject is what report_facts returns. */
extern const OutputKind report_page;

typedef struct {
    const Record *record;
    const Trace *trace;
    RunSummary summary;
    bool has_source; /* the page may quote the program */
} Report;

/* The filter applies to the diagram alone. */
json_t *report_facts(const Record *record, Trace *trace, const TraceFilter *filter,
                     bool has_source);

json_t *report_ending(const Report *report);

/* The last message that the failed rank received, or TRACE_NONE. */
uint32_t report_last_message(const Trace *trace);

json_t *report_traffic(const Trace *trace);

/* As tool_json_text, with the middle of a long text left out. */
json_t *report_text(const char *text);

/* The same with a higher limit. It frees `text`. */
json_t *report_take_passage(char *text);

/* `object`, with the keys of `more`, which it takes. */
json_t *report_merged(json_t *object, json_t *more);

/* See source.h. */
json_t *report_place_source(const Report *report, uint32_t place);

/* {call, at, function} */
json_t *report_place(const Trace *trace, const char *call, uint32_t place);

#endif
