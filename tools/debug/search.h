/* Turns the JSON of mpirr_origin.py into a Question (libcontrol/search.h), and Findings into JSON.
 *
 * Moments and cells pass through gdb unread, in hexadecimal.
 */
#ifndef TOOLS_DEBUG_SEARCH_H
#define TOOLS_DEBUG_SEARCH_H

#include "tools/debug/session.h"
#include "tools/util/json.h"

/* NULL gives a question without an action. */
void debug_search_read_question(const json_t *fields, Question *question);

/* NULL, or what is wrong with the field "pattern". The caller frees it. */
char *debug_search_check_pattern(const json_t *fields);

/* Each of these adds its fields to `reply`. */
void debug_search_describe_position(const Session *session, int rank, json_t *reply);
void debug_search_describe_cell(const json_t *fields, json_t *reply);
void debug_search_describe_findings(Session *session, json_t *reply);

#endif
