/* A place in a Python program, in the form of a place in compiled code.
 *
 * Backtraces and traces name a place by module, build id and address. For Python the module is the
 * source file, the build id is "python:" and the function's name, and the address is the line.
 */
#ifndef LIBFORMAT_PYTHON_H
#define LIBFORMAT_PYTHON_H

#include <stdbool.h>
#include <string.h>

#define PYTHON_ID_PREFIX "python:"

/* NULL if the build id is that of compiled code. */
static inline const char *format_python_function(const char *build_id)
{
    size_t length = strlen(PYTHON_ID_PREFIX);
    return strncmp(build_id, PYTHON_ID_PREFIX, length) == 0 ? build_id + length : NULL;
}

/* Whether a source file or an extension belongs to Python or to an installed package. */
static inline bool format_python_is_library(const char *path)
{
    return strstr(path, "/site-packages/") || strstr(path, "/dist-packages/") ||
           strstr(path, "/lib/python3") || strstr(path, "/lib64/python3") ||
           strncmp(path, "<frozen ", strlen("<frozen ")) == 0;
}

#endif
