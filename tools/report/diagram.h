/* The part of a run that the report draws: as much as fits around the failure, each rank's last
 * calls, and the surroundings of the failed rank's last message and of an example of each listed
 * race. A call is named by its rank and its number there.
 */
#ifndef TOOLS_REPORT_DIAGRAM_H
#define TOOLS_REPORT_DIAGRAM_H

#include "tools/report/report.h"

typedef struct {
    const Trace *trace;
    TraceFilter allowed; /* by the user */
    TraceFilter window;  /* the times around `focus` in which every call is drawn */
    uint64_t focus;
    bool **kept; /* for each rank that is drawn, whether each call is; else NULL */
    int row_count;
    json_t *sites;
    uint32_t *site_numbers; /* for each of the trace's sites, 1 + its index in `sites`, or 0 */
    Map probes;             /* (message, 0) to 1 + the call of the last probe that found it */
    Map rivals;             /* (receive, 0) to the JSON of its race */
} Diagram;

void report_diagram_init(Diagram *diagram, const Report *report, const TraceFilter *filter);

/* A RaceVisitor whose context is a Diagram. */
void report_diagram_note_race(const Race *race, void *context);

/* Frees the diagram. */
json_t *report_diagram_finish(Diagram *diagram, const Races *races);

#endif
