/* A few lines of source around a place, for the report.
 *
 * The page goes to other people, and a record may have come from them. So only files that are
 * named like source are read, whatever the debugging information says.
 */
#ifndef TOOLS_REPORT_SOURCE_H
#define TOOLS_REPORT_SOURCE_H

#include "libformat/record.h"
#include "tools/util/json.h"

/* {first, line, lines, edited}, or null if the file is not to be had. `module` is the program or
 * library that names the file. */
json_t *report_source(const Record *record, const char *module, const char *file, int line);

#endif
