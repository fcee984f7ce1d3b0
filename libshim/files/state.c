#include "libshim/files/state.h"

#include <stdarg.h>
#include <stdio.h>

ShimFiles shim_files;

void shim_files_report(const char *format, ...)
{
    char line[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    control_tree_report(&shim_files.tree, line);
    if (!shim_files.is_supervised)
        base_remark("%s", line);
}
