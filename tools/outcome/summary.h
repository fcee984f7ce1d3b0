/* Reads a RunSummary (outcome.h) from a record, and gives it as text or JSON. */
#ifndef TOOLS_OUTCOME_SUMMARY_H
#define TOOLS_OUTCOME_SUMMARY_H

#include "tools/outcome/outcome.h"
#include "tools/util/json.h"

/* Reads every event of every rank. `record` must outlive the summary. */
void tool_summary_read(RunSummary *summary, const Record *record);

/* The same from the ranks' statuses, reading events only where a wait needs explaining. The
 * counts from `events` on, and the warnings, may be left 0. */
void tool_summary_skim(RunSummary *summary, const Record *record);

/* The summary of a replay so far: `where` gives each rank's status, its threads, which the
 * summary frees, and the events it is past. */
typedef const RankStatus *RankLocator(void *context, int rank, ThreadTable *threads,
                                      uint64_t *events);
void tool_summary_read_at(RunSummary *summary, const Record *record, RankLocator *where,
                          void *context);

void tool_summary_free(RunSummary *summary);

/* Whether some rank ran on another host than the recorded command did. */
bool tool_summary_was_remote(const RunSummary *summary);

/* "finished", "failed", "hung", "killed", "running" or "unknown" */
const char *tool_summary_outcome_name(Outcome outcome);

/* One line, such as "rank 2 crashed with SIGSEGV (Segmentation fault) after call 18, in f (a.c:8)".
 * The caller frees it. */
char *tool_summary_headline(const RunSummary *summary);

/* Such as "called MPI_Abort with code 3". The caller frees it. */
char *tool_summary_ending(const RankStatus *status);

/* The headline, the backtrace, and then tool_summary_print_ranks. */
void tool_summary_print(FILE *out, const RunSummary *summary);

/* Where each rank is, with like ranks grouped, the cycle and the mismatches. Each line is indented.
 */
void tool_summary_print_ranks(FILE *out, const RunSummary *summary);

/* Lines that name the damaged files, each beginning with `prefix`. Missing ranks share one. */
void tool_summary_print_damage(FILE *out, const RunSummary *summary, const char *prefix);

/* An object with the keys outcome, summary, exit_status, first_failed, failure, cycle,
 * thread_cycle, mismatches and ranks. */
json_t *tool_summary_json(const RunSummary *summary);

#endif
