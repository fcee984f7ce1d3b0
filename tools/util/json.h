/* JSON through Jansson, for text that may not be UTF-8. */
#ifndef TOOLS_UTIL_JSON_H
#define TOOLS_UTIL_JSON_H

#include <jansson.h>

#include "libformat/meta.h"

/* A string in which each byte that is not valid UTF-8 has become U+FFFD; null for NULL. Use it,
 * with json_pack's "o", for any text from a record or a user. */
json_t *tool_json_text(const char *text);

/* The same, and frees `text`. */
json_t *tool_json_take(char *text);

/* null for a negative number. */
json_t *tool_json_known(int64_t number);

/* An array of every value of `key`. */
json_t *tool_json_meta(const Meta *meta, const char *key);

/* Prints an indented document to standard output, and releases it. */
void tool_json_print(json_t *document);

#endif
