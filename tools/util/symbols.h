/* Turns recorded addresses into functions, files and lines, with libdw.
 *
 * A file whose build id is not the recorded one is never consulted: no answer is better than a
 * wrong line. A place in Python (libformat/python.h) needs no file, and points into its module.
 * Files stay open and results stay valid until the process ends.
 */
#ifndef TOOLS_UTIL_SYMBOLS_H
#define TOOLS_UTIL_SYMBOLS_H

#include <stdio.h>

#include "libformat/status.h"
#include "tools/util/json.h"

enum { SYMBOLS_MAX_INLINED = 16 };

typedef struct {
    const char *function; /* demangled; NULL if unknown */
    const char *file;     /* NULL if unknown */
    int line;
    bool inlined; /* into the place that follows it */
} Place;

/* The innermost place of an address as in a Frame that is outside any PMPI wrapper that was inlined
 * there. An empty `build_id` is not checked. */
Place tool_symbols_caller(const char *path, const char *build_id, uint64_t address);

/* "exchange (halo.c:88)", or as much of that as is known. The caller frees it. */
char *tool_symbols_describe(const char *path, const char *build_id, uint64_t address);

/* The innermost frame that is the program's own, and the same text for it. NULL if there is none.
 */
const Frame *tool_symbols_own_frame(const Backtrace *trace);
char *tool_symbols_place(const Backtrace *trace);

/* A source file with a relative name, in a folder where part of this binary was compiled. NULL if
 * it is in none. The caller frees it. */
char *tool_symbols_find_source(const char *path, const char *file);

/* Whether the program that a rank's meta names is there, but with another build id. */
bool tool_symbols_program_rebuilt(const Meta *meta);

void tool_symbols_print(FILE *out, const Backtrace *trace);

/* An array of {function, file, line, inlined, module, address, in_mpi}. */
json_t *tool_symbols_json(const Backtrace *trace);

#endif
