/* Says why a replay may have left its record.
 *
 * The place where a rank does something else is seldom the cause. The record knows what the run was
 * made of, so some causes can be shown: a program or library that has changed since, or something
 * that was not recorded. Only when there is none does the advice guess, from the way that the rank
 * left, among the few things that a replay does not give back.
 */
#ifndef TOOLS_SUPERVISE_ADVICE_H
#define TOOLS_SUPERVISE_ADVICE_H

#include <stdio.h>

#include "tools/supervise/evidence.h"

/* Indented lines, or nothing if the report has given a cause already. */
void tool_advice_print(FILE *out, const Evidence *evidence, const Verdict *verdict);

/* Names the software that is no longer as the run found it, but for `program`, which goes by its
 * build id. `command` is the replay's. False if there is none. */
bool tool_advice_print_software(FILE *out, const Record *record, const char *program,
                                char *const *command);

/* What to do about the threads of a rank that differs for no known cause. False if it has none, or
 * they ran one at a time. */
bool tool_advice_print_threads(FILE *out, const RankFile *file);

/* The same for any rank of a record. */
bool tool_advice_print_threads_in(FILE *out, const Record *record);

#endif
